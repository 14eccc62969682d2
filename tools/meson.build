hotline = executable(
  'hotline',
  files(
    'main.cc',
  ),
  dependencies: [
    base_dep,
    dependency('CLI11'),
  ],
  install: true,
)

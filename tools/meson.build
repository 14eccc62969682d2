hotline = executable(
  'hotline',
  files(
    'debug_flags.cc',
    'main.cc',
    'symbolize.cc',
  ),
  dependencies: [
    base_dep,
    symbols_dep,
    dependency('CLI11'),
  ],
  install: true,
)

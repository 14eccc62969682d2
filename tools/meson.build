hotline = executable(
  'hotline',
  files(
    'debug_flags.cc',
    'export.cc',
    'main.cc',
    'report.cc',
    'source.cc',
    'source_options.cc',
    'symbolize.cc',
  ),
  dependencies: [
    base_dep,
    formats_dep,
    render_dep,
    store_dep,
    views_dep,
    symbols_dep,
    dependency('CLI11'),
  ],
  install: true,
)

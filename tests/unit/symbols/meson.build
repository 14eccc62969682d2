test_modules_dep = declare_dependency(
  link_with: static_library('test_modules', 'test_modules.cc', dependencies: [symbols_dep, gtest_dep]),
  dependencies: [symbols_dep, gtest_dep],
)

test(
  'symbol_tables',
  executable(
    'symbol_tables_test',
    files(
      'frame_inference_test.cc',
      'go_table_test.cc',
      'jit_test.cc',
      'kernel_symbols_test.cc',
      'libdw_rules_test.cc',
      'module_layout_test.cc',
    ),
    dependencies: test_modules_dep,
  ),
  protocol: 'gtest',
  # Go compiles its runtime the first time.
  timeout: 180,
)

test(
  'symbol_worker',
  executable(
    'symbol_worker_test',
    files(
      'worker_client_test.cc',
      'worker_files_test.cc',
      'worker_protocol_test.cc',
      'worker_sandbox_test.cc',
    ),
    cpp_args: '-DSYMBOL_WORKER="@0@"'.format(symbol_worker.full_path()),
    dependencies: [symbol_worker_sandbox_dep, test_modules_dep],
  ),
  depends: symbol_worker,
  protocol: 'gtest',
)

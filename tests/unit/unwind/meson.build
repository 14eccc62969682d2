test(
  'unwind',
  executable(
    'unwind_test',
    files(
      'eh_frame_test.cc',
      'table_builder_test.cc',
    ),
    dependencies: [base_dep, unwind_dep, gtest_dep],
  ),
  protocol: 'gtest',
)

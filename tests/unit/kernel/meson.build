test(
  'kernel',
  executable(
    'kernel_test',
    files(
      'perf_ring_test.cc',
      'perf_records_test.cc',
      'procfs_test.cc',
    ),
    dependencies: [kernel_dep, gtest_dep],
  ),
  protocol: 'gtest',
)

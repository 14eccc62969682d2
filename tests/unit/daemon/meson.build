test(
  'daemon',
  executable(
    'daemon_test',
    files(
      'config_test.cc',
    ),
    dependencies: [recording_service_dep, gtest_dep],
  ),
  protocol: 'gtest',
)

test(
  'events',
  executable(
    'events_test',
    files(
      'event_test.cc',
    ),
    dependencies: [events_dep, gtest_dep],
  ),
  protocol: 'gtest',
)

test(
  'views',
  executable(
    'views_test',
    files('report_test.cc'),
    dependencies: [views_dep, render_dep, gtest_dep],
  ),
  protocol: 'gtest',
)

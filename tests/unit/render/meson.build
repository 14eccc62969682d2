test(
  'render',
  executable(
    'render_test',
    files('render_test.cc'),
    dependencies: [render_dep, gtest_dep],
  ),
  protocol: 'gtest',
)

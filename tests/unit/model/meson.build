random_profile_dep = declare_dependency(
  dependencies: model_dep,
  link_with: static_library('random_profile', files('random_profile.cc'), dependencies: model_dep),
)

test(
  'model',
  executable('model_test', files('model_test.cc'), dependencies: [random_profile_dep, gtest_dep]),
  protocol: 'gtest',
)

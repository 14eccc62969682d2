query_libraries = [dependency('re2')]

query_dep = declare_dependency(
  dependencies: [model_dep, query_libraries],
  link_with: static_library(
    'query',
    files('code_index.cc', 'filter.cc', 'gatherer.cc', 'groups.cc', 'keys.cc', 'when.cc'),
    dependencies: [model_dep, query_libraries],
  ),
)

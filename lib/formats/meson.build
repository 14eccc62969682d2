formats_dep = declare_dependency(
  dependencies: query_dep,
  link_with: static_library('formats', files('folded.cc'), dependencies: query_dep),
)

views_dep = declare_dependency(
  dependencies: query_dep,
  link_with: static_library('views', files('report.cc', 'summary.cc'), dependencies: query_dep),
)

# It is loaded into profiled programs too, so it needs nothing but the C++ runtime.
unwind_dep = declare_dependency(
  include_directories: root_include,
  link_with: static_library(
    'unwind',
    files(
      'eh_frame.cc',
      'frame_entries.cc',
      'frame_expression.cc',
      'frame_program.cc',
      'frame_state.cc',
      'table_builder.cc',
      'walker.cc',
    ),
    include_directories: root_include,
  ),
)

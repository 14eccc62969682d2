protocol_proto = custom_target(
  input: 'protocol.proto',
  output: ['protocol.pb.h', 'protocol.pb.cc'],
  command: [
    find_program('protoc'),
    '--proto_path=' + meson.project_source_root(),
    '--cpp_out=@BUILD_ROOT@',
    meson.current_source_dir() / 'protocol.proto',
  ],
)

ipc_libraries = [base_dep, dependency('protobuf-lite')]

ipc_dep = declare_dependency(
  sources: protocol_proto[0],
  dependencies: ipc_libraries,
  link_with: static_library(
    'ipc',
    protocol_proto,
    files('client.cc', 'history.cc', 'protocol.cc'),
    dependencies: ipc_libraries,
  ),
)

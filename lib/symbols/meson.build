# What asks the workers for names. It parses no module, so the daemon links only this.
symbol_client_deps = [model_dep, unwind_dep]
symbol_client_dep = declare_dependency(
  dependencies: symbol_client_deps,
  link_with: static_library(
    'symbol_client',
    files(
      'bpf_code.cc',
      'cache_file.cc',
      'jit_files.cc',
      'kallsyms.cc',
      'kernel_cache.cc',
      'kernel_symbols.cc',
      'worker_client.cc',
      'worker_files.cc',
      'worker_process.cc',
      'worker_protocol.cc',
    ),
    dependencies: symbol_client_deps,
  ),
)

# What parses modules.
symbols_deps = [
  symbol_client_dep,
  cpp.find_library('Zydis', has_headers: 'Zydis/Zydis.h'),
  dependency('libdeflate'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libzstd'),
]
symbols_dep = declare_dependency(
  dependencies: symbols_deps,
  link_with: static_library(
    'symbols',
    files(
      'elf_image.cc',
      'elf_program.cc',
      'frame_inference.cc',
      'go_table.cc',
      'go_unwind.cc',
      'jit_parser.cc',
      'known_code.cc',
      'module_layout.cc',
      'stack_effect.cc',
    ),
    dependencies: symbols_deps,
  ),
)

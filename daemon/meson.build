symbol_worker_sandbox_dep = declare_dependency(
  sources: files('symbol_worker_sandbox.cc'),
  dependencies: [base_dep, dependency('libseccomp')],
)
# WorkerClient looks for it here and in its install_dir, relative to the running program.
symbol_worker = executable(
  'hotline-symbols',
  files('symbol_worker.cc'),
  dependencies: [symbol_worker_sandbox_dep, symbols_dep],
  install: true,
  install_dir: 'libexec/hotline',
)

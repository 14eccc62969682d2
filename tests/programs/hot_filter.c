// Loads a BPF program called hot_filter, which it attaches to nothing, and has the kernel run it
// again and again.
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/work.h"

enum { kInstructions = 2000 };

static int load_filter(void) {
  static struct bpf_insn code[kInstructions];
  code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1};
  REPEAT(kInstructions - 2) {
    code[turn + 1] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
  }
  code[kInstructions - 1].code = BPF_JMP | BPF_EXIT;
  static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                .insn_cnt = kInstructions,
                                .prog_name = "hot_filter"};
  load.insns = (uintptr_t)code;
  load.license = (uintptr_t)"MIT";
  return syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
}

FRAME void run_filter(int filter) {
  static const char kPacket[64];
  static union bpf_attr run;
  run.test.prog_fd = filter;
  run.test.data_in = (uintptr_t)kPacket;
  run.test.data_size_in = sizeof kPacket;
  run.test.repeat = 1000;
  FOR_CPU_TIME(1000) REQUIRE(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) == 0);
}

int main(void) {
  const int filter = load_filter();
  REQUIRE(filter >= 0);
  run_filter(filter);
}

/* Preloaded, it stands in for a kernel under lockdown=confidentiality. The verifier of such a
 * kernel does not know the helpers that read kernel memory, so a call of one becomes a call of a
 * helper that no kernel has. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

enum { most_arguments = 6, unknown_helper = 100000 };

static int reads_kernel_memory(const struct bpf_insn* instruction) {
  const int helper = instruction->imm;
  return instruction->code == (BPF_JMP | BPF_CALL) && instruction->src_reg == 0 &&
         (helper == BPF_FUNC_probe_read_kernel || helper == BPF_FUNC_probe_read_kernel_str ||
          helper == BPF_FUNC_probe_read || helper == BPF_FUNC_probe_read_str);
}

long syscall(long number, ...) {
  void* words[most_arguments];
  va_list list;
  va_start(list, number);
  for (int at = 0; at < most_arguments; ++at) words[at] = va_arg(list, void*);
  va_end(list);
  if (number == SYS_bpf && (int)(intptr_t)words[0] == BPF_PROG_LOAD) {
    const union bpf_attr* request = words[1];
    struct bpf_insn* program = NULL;
    memcpy(&program, &request->insns, sizeof request->insns);
    for (unsigned at = 0; at < request->insn_cnt; ++at) {
      if (reads_kernel_memory(&program[at])) program[at].imm = unknown_helper;
    }
  }
  long (*real)(long, ...) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "syscall");
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Preloaded into the collector, this makes the kernel refuse what the variable LACKS names, as an
 * older or stricter one would. libbpf reaches bpf() through syscall(). */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { NO_SUCH_HELPER = 9999 };

static bool lacks(const char* feature) {
  const char* features = getenv("LACKS");
  return features != NULL && strstr(features, feature) != NULL;
}

/* The verifier itself then refuses the call, if it comes to it. */
static void hide_helper(const union bpf_attr* request, int helper) {
  struct bpf_insn* code = (struct bpf_insn*)(uintptr_t)request->insns;
  for (struct bpf_insn* at = code; at < code + request->insn_cnt; ++at) {
    if (at->code == (BPF_JMP | BPF_CALL) && at->src_reg == 0 && at->imm == helper)
      at->imm = NO_SUCH_HELPER;
  }
}

static int error_for(long command, const union bpf_attr* request) {
  if (command == BPF_RAW_TRACEPOINT_OPEN) {
    const char* name = (const char*)(uintptr_t)request->raw_tracepoint.name;
    return name != NULL && lacks(name) ? ENOENT : 0;
  }
  if (command != BPF_PROG_LOAD) return 0;
  if (lacks("find_vma")) hide_helper(request, BPF_FUNC_find_vma);
  if (lacks("ringbuf_query")) hide_helper(request, BPF_FUNC_ringbuf_query);
  return lacks("sleepable") && (request->prog_flags & BPF_F_SLEEPABLE) != 0 ? EINVAL : 0;
}

long syscall(long number, ...) {
  long words[6];
  va_list list;
  va_start(list, number);
  for (int index = 0; index < 6; ++index) words[index] = va_arg(list, long);
  va_end(list);
  const int error = number == SYS_bpf ? error_for((int)words[0], (union bpf_attr*)words[1]) : 0;
  if (error != 0) {
    errno = error;
    return -1;
  }
  long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

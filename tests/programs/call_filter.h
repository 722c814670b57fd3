/* A seccomp filter against one system call. How it is installed matters to most tests. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A pointer to it, which is valid until the end of the enclosing block. */
#define FILTER_ANSWERING(call, action)                                                             \
  (&(struct sock_fprog){4, (struct sock_filter[]){BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),           \
                                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
                                                  BPF_STMT(BPF_RET | BPF_K, action),               \
                                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}})

#define FILTER_FORBIDDING(call) FILTER_ANSWERING(call, SECCOMP_RET_KILL_PROCESS)

static inline void forbid_by_prctl(unsigned call) {
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER_FORBIDDING(call)) != 0)
    _exit(2);
}

/* sandboxes exec PROGRAM [WORD...]: executes the program, for which a call of getegid is fatal.
 * sandboxes load PLUGIN: loads the plugin, makes opening a file fatal, and then looks up its main.
 * sandboxes then PROGRAM [WORD...]: only executes the program. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void forbid(unsigned call) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    _exit(2);
}

int main(int count, char** words) {
  if (count < 3) return 2;
  if (strcmp(words[1], "load") == 0) {
    void* plugin = dlopen(words[2], RTLD_NOW);
    forbid(SYS_openat);
    return dlsym(plugin, "main") == NULL;
  }
  if (strcmp(words[1], "exec") == 0) forbid(SYS_getegid);
  return execv(words[2], words + 2);
}

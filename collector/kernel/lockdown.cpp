// Such a kernel hides the helper bpf_probe_read_kernel, so the verifier refuses hookline's programs
// with EINVAL, as a kernel that is too old would. /sys/kernel/security/lockdown has the mode, but
// containers do not have that file. So this tries the helper, beside the one for user memory that
// came in the same release and that lockdown leaves alone.
#include "kernel/lockdown.h"

#include <bpf/bpf.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/file.h"

namespace hookline {
namespace {

// Loads a program that reads a byte onto its stack with that helper. Returns 0, or the errno value.
int error_of_reading_with(bpf_func_id helper) {
  const std::array<bpf_insn, 7> program{{
      {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10, 0, 0},
      {BPF_ALU64 | BPF_ADD, BPF_REG_1, 0, 0, -8},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 1},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0},
      {BPF_JMP | BPF_CALL, 0, 0, 0, helper},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
  }};
  const Fd loaded{bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual BSD/GPL", program.data(),
                                program.size(), nullptr)};
  return loaded ? 0 : errno;
}

}  // namespace

void require_no_lockdown() {
  if (error_of_reading_with(BPF_FUNC_probe_read_kernel) != EINVAL ||
      error_of_reading_with(BPF_FUNC_probe_read_user) != 0)
    return;
  throw Error{
      "cannot load BPF programs: kernel lockdown is in confidentiality mode, or a security module "
      "acts like it, so BPF may not read the kernel's memory (boot with lockdown=integrity, which "
      "hookline works under; see kernel_lockdown(7))"};
}

}  // namespace hookline

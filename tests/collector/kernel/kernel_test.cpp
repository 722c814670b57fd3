#include <bpf/btf.h>

#include <sstream>

#include "kernel/struct_offsets.h"
#include "support.h"

namespace hookline {
namespace {

// libbpf writes the BTF. Each struct holds its members at 8, 16, 24 and so on, and task_struct
// holds its own inside an anonymous struct at 1000, as a kernel with randomised layouts does.
std::string make_btf(bool with_inode) {
  btf* types = btf__new_empty();
  const int word = btf__add_int(types, "long", 8, 0);
  btf__add_enum(types, "between", 4);
  btf__add_enum_value(types, "value", 1);
  const auto add = [&](const char* name, std::initializer_list<const char*> members) {
    const int id = btf__add_struct(types, name, 96);
    unsigned bits = 0;
    for (const char* member : members) btf__add_field(types, member, word, bits += 64, 0);
    return id;
  };
  const int inner = add(nullptr, {"pid", "tgid", "mm", "group_leader", "thread_pid", "signal", "se",
                                  "maj_flt", "nvcsw", "nr_cpus_allowed", "thread_node", "stime"});
  add("sched_entity", {"load", "sum_exec_runtime"});
  btf__add_struct(types, "task_struct", 2000);
  btf__add_field(types, "flag", word, 0, 1);
  btf__add_field(types, nullptr, inner, 8000, 0);
  add("mm_struct", {"saved_auxv"});
  add("signal_struct",
      {"live", "flags", "group_exit_code", "oom_mm", "maxrss", "thread_head", "sum_sched_runtime"});
  add("pid", {"of_another_driver"});
  add("pid", {"level", "numbers"});
  add("upid", {"nr", "ns"});
  add("pid_namespace", {"first", "ns"});
  add("ns_common", {"inum"});
  add("linux_binprm", {"file", "interp"});
  add("file", {"f_inode"});
  add("inode", {with_inode ? "i_ino" : "renamed", "i_size"});
  add("vm_area_struct", {"vm_file", "vm_flags"});
  __u32 size = 0;
  const auto* data = static_cast<const char*>(btf__raw_data(types, &size));
  std::string bytes{data, size};
  btf__free(types);
  return bytes;
}

hl_kernel_offsets offsets_in(const std::string& bytes) {
  std::istringstream stream{bytes};
  return read_kernel_offsets(stream);
}

TEST(StructOffsets, AreFoundThroughAnonymousMembersAndNamesakes) {
  const hl_kernel_offsets offsets = offsets_in(make_btf(true));
  EXPECT_EQ(offsets.task_tgid, 1016);
  EXPECT_EQ(offsets.pid_numbers, 16);
  EXPECT_EQ(offsets.upid_size, 96);
  EXPECT_EQ(offsets.namespace_inum, 24);
  EXPECT_EQ(offsets.evidence.task_cpu_time, 1056 + 16);
}

TEST(StructOffsets, AKernelMayLackCpuLimitsAndRunDelays) {
  const hl_evidence_offsets offsets = offsets_in(make_btf(true)).evidence;
  EXPECT_EQ(offsets.group_throttled_time, 0);
  EXPECT_EQ(offsets.task_run_delay, 0);
}

TEST(StructOffsets, AMissingMemberIsNamed) {
  EXPECT_THAT(error_of([] { offsets_in(make_btf(false)); }),
              testing::HasSubstr("struct inode has no member i_ino"));
  EXPECT_THAT(error_of([] { offsets_in(make_btf(true).substr(0, 100)); }),
              testing::HasSubstr("cut short"));
}

}  // namespace
}  // namespace hookline

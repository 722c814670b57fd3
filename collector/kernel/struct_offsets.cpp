#include "kernel/struct_offsets.h"

#include <linux/btf.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace hookline {
namespace {

constexpr auto wanted_structs =
    std::to_array<std::string_view>({"seccomp",        "task_struct",
                                     "signal_struct",  "pid",
                                     "upid",           "pid_namespace",
                                     "ns_common",      "linux_binprm",
                                     "file",           "inode",
                                     "vm_area_struct", "css_set",
                                     "cgroup",         "cgroup_subsys_state",
                                     "cgroup_root",    "kernfs_node",
                                     "bpf_mem_alloc",  "mm_struct",
                                     "sched_entity",   "sched_info",
                                     "task_group",     "cfs_bandwidth"});

struct Record {
  std::string_view name;
  __u32 size = 0;
  std::vector<btf_member> members;
};

void read_bytes(std::istream& btf, void* into, size_t size) {
  const auto wanted = static_cast<std::streamsize>(size);
  if (btf.rdbuf()->sgetn(static_cast<char*>(into), wanted) != wanted)
    throw Error{"{} is cut short", kernel_btf_path};
}

size_t bytes_after(const btf_type& type) {
  const size_t items = BTF_INFO_VLEN(type.info);
  switch (BTF_INFO_KIND(type.info)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG: return 4;
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO: return 8 * items;
    case BTF_KIND_ARRAY: return 12;
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case BTF_KIND_ENUM64: return 12 * items;
    default: return 0;
  }
}

class Structs {
 public:
  explicit Structs(std::istream& btf) {
    btf_header header{};
    read_bytes(btf, &header, sizeof header);
    if (header.magic != BTF_MAGIC) throw Error{"{} is not BTF", kernel_btf_path};
    names_.resize(header.str_len);
    btf.seekg(std::streamoff{header.hdr_len} + header.str_off);
    read_bytes(btf, names_.data(), names_.size());

    btf.seekg(std::streamoff{header.hdr_len} + header.type_off);
    std::vector<btf_member> tail;
    size_t position = 0;
    for (__u32 id = 1; position < header.type_len; ++id) {
      btf_type type{};
      read_bytes(btf, &type, sizeof type);
      // A kind that is newer than this code has an unknown size. The structs come early.
      if (BTF_INFO_KIND(type.info) > BTF_KIND_ENUM64) break;
      const size_t tail_size = bytes_after(type);
      tail.resize((tail_size + sizeof(btf_member) - 1) / sizeof(btf_member));
      read_bytes(btf, tail.data(), tail_size);
      position += sizeof type + tail_size;
      if (BTF_INFO_KIND(type.info) == BTF_KIND_STRUCT || BTF_INFO_KIND(type.info) == BTF_KIND_UNION)
        keep(id, type, tail);
    }
  }

  [[nodiscard]] __u32 offset(std::string_view record, std::string_view member) const {
    return offset_in(having(record, member), member).value_or(0);
  }

  [[nodiscard]] bool has(std::string_view name, std::string_view member) const {
    return std::ranges::any_of(records_, [&](const auto& entry) {
      return entry.second.name == name && offset_in(entry.second, member);
    });
  }

  // Of a member of a member, or 0 if the kernel was built without either.
  [[nodiscard]] __u32 nested_offset(std::string_view outer, std::string_view outer_member,
                                    std::string_view inner, std::string_view inner_member) const {
    return has(outer, outer_member) && has(inner, inner_member)
               ? offset(outer, outer_member) + offset(inner, inner_member)
               : 0;
  }

  // A name can belong to several structs, so a member tells which is meant.
  [[nodiscard]] const Record& having(std::string_view name, std::string_view member) const {
    for (const auto& [id, record] : records_) {
      if (record.name == name && offset_in(record, member)) return record;
    }
    throw Error{"this kernel's struct {} has no member {}; it needs a newer hookline", name,
                member};
  }

 private:
  [[nodiscard]] std::string_view name_at(__u32 offset) const {
    return offset < names_.size() ? names_.c_str() + offset : "";
  }

  void keep(__u32 id, const btf_type& type, const std::vector<btf_member>& members) {
    const std::string_view name = name_at(type.name_off);
    if (!name.empty() && std::ranges::find(wanted_structs, name) == wanted_structs.end()) return;
    Record& record = records_[id] = {name, type.size, members};
    for (btf_member& member : record.members) {
      if (BTF_INFO_KFLAG(type.info) != 0) member.offset = BTF_MEMBER_BIT_OFFSET(member.offset);
    }
  }

  // Looks inside anonymous members too.
  [[nodiscard]] std::optional<__u32> offset_in(const Record& record, std::string_view name) const {
    for (const btf_member& member : record.members) {
      if (name_at(member.name_off) == name) return member.offset / 8;
      const auto inner = records_.find(member.type);
      if (member.name_off != 0 || inner == records_.end()) continue;
      if (const auto found = offset_in(inner->second, name)) return member.offset / 8 + *found;
    }
    return std::nullopt;
  }

  std::string names_;
  std::map<__u32, Record> records_;
};

hl_evidence_offsets evidence_offsets(const Structs& structs) {
  const __u32 throttled_time =
      structs.nested_offset("task_group", "cfs_bandwidth", "cfs_bandwidth", "throttled_time");
  const bool has_limits = throttled_time != 0;
  return {.task_cpu_time = structs.offset("task_struct", "se") +
                           structs.offset("sched_entity", "sum_exec_runtime"),
          .task_kernel_time = structs.offset("task_struct", "stime"),
          .task_run_delay =
              structs.nested_offset("task_struct", "sched_info", "sched_info", "run_delay"),
          .task_major_faults = structs.offset("task_struct", "maj_flt"),
          .task_sleeps = structs.offset("task_struct", "nvcsw"),
          .task_allowed_cpus = structs.offset("task_struct", "nr_cpus_allowed"),
          .task_thread_node = structs.offset("task_struct", "thread_node"),
          .task_group = has_limits ? structs.offset("task_struct", "sched_task_group") : 0,
          .group_parent = has_limits ? structs.offset("task_group", "parent") : 0,
          .group_throttled_time = throttled_time,
          .signal_thread_head = structs.offset("signal_struct", "thread_head"),
          .signal_ended_cpu_time = structs.offset("signal_struct", "sum_sched_runtime")};
}

}  // namespace

hl_kernel_offsets read_kernel_offsets(std::istream& btf) {
  const Structs structs{btf};
  const bool has_cgroups = structs.has("task_struct", "cgroups");
  const auto of_cgroups = [&](std::string_view record, std::string_view member) {
    return has_cgroups ? structs.offset(record, member) : 0;
  };
  return {
      .task_pid = structs.offset("task_struct", "pid"),
      .task_tgid = structs.offset("task_struct", "tgid"),
      .task_mm = structs.offset("task_struct", "mm"),
      .task_group_leader = structs.offset("task_struct", "group_leader"),
      .task_thread_pid = structs.offset("task_struct", "thread_pid"),
      .task_signal = structs.offset("task_struct", "signal"),
      .task_seccomp_filters =
          structs.nested_offset("task_struct", "seccomp", "seccomp", "filter_count"),
      .mm_auxiliary_vector = structs.offset("mm_struct", "saved_auxv"),
      .signal_live = structs.offset("signal_struct", "live"),
      .signal_flags = structs.offset("signal_struct", "flags"),
      .signal_exit_code = structs.offset("signal_struct", "group_exit_code"),
      .signal_oom_mm = structs.offset("signal_struct", "oom_mm"),
      .signal_peak_pages = structs.offset("signal_struct", "maxrss"),
      .pid_level = structs.offset("pid", "level"),
      .pid_numbers = structs.offset("pid", "numbers"),
      .upid_size = structs.having("upid", "nr").size,
      .upid_nr = structs.offset("upid", "nr"),
      .upid_ns = structs.offset("upid", "ns"),
      .namespace_inum = structs.offset("pid_namespace", "ns") + structs.offset("ns_common", "inum"),
      .binprm_file = structs.offset("linux_binprm", "file"),
      .binprm_interp = structs.offset("linux_binprm", "interp"),
      .file_inode = structs.offset("file", "f_inode"),
      .inode_number = structs.offset("inode", "i_ino"),
      .inode_size = structs.offset("inode", "i_size"),
      .vma_file = structs.offset("vm_area_struct", "vm_file"),
      .vma_flags = structs.offset("vm_area_struct", "vm_flags"),
      .task_cgroups = of_cgroups("task_struct", "cgroups"),
      .css_set_unified = of_cgroups("css_set", "dfl_cgrp"),
      // A cgroup begins with its own state, so the parent's state is the parent.
      .cgroup_parent = of_cgroups("cgroup_subsys_state", "parent"),
      .cgroup_node = of_cgroups("cgroup", "kn"),
      .cgroup_root = of_cgroups("cgroup", "root"),
      .root_hierarchy = of_cgroups("cgroup_root", "hierarchy_id"),
      .node_id = of_cgroups("kernfs_node", "id"),
      .has_bpf_allocator = structs.has("bpf_mem_alloc", "cache") ? 1U : 0U,
      .evidence = evidence_offsets(structs)};
}

}  // namespace hookline

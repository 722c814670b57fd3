#include "processes/systemd_unit.h"

#include <vector>

#include "base/text.h"
#include "processes/cgroups.h"
#include "processes/service_names.h"

namespace hookline {
namespace {

// What runs in these units has nothing to do with their names.
bool hosts_other_programs(const std::string& unit) {
  static const std::vector<std::string> patterns = [] {
    const auto words = split(
        // Logins and desktops.
        "ssh sshd ssh@* sshd@* dropbear dropbear@* tailscaled getty@* *-getty *-getty@* user@* "
        "gdm gdm3 sddm lightdm xrdp* app-*@* *-terminal-server dbus dbus-* "
        // Containers.
        "docker containerd crio cri-o podman lxc* lxd* kubelet k3s k3s-* k0s* rke2-* nomad "
        "snap.docker.* snap.lxd.* snap.microk8s.* "
        // Schedulers, supervisors, build agents, and the units that systemd-run names by itself.
        "cron crond cronie anacron atd rc-local cloud-* supervisor supervisord monit runit pm2-* "
        "slurmd gitlab-runner actions.runner.* buildkite-agent* jenkins-agent* "
        "hosted-compute-agent runner-provisioner run-[up][0-9]* "
        "run-r????????????????*",
        ' ');
    return std::vector<std::string>(words.begin(), words.end());
  }();
  return any_glob_matches(patterns, unit);
}

// systemd writes a character that a unit's name may not have as \x2d.
std::string without_unit_escapes(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    const auto byte = name.starts_with("\\x") && name.size() >= 4
                          ? parse_integer<unsigned char>(name.substr(2, 2), 16)
                          : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : name.front();
    name.remove_prefix(byte ? 4 : 1);
  }
  return plain;
}

std::string service_of_cgroup(std::string_view path) {
  constexpr std::string_view ending = ".service";
  // A cgroup beneath a service was made by that service, usually for a container or a job.
  std::string_view unit = base_name(path);
  if (!unit.ends_with(ending)) return {};
  unit.remove_suffix(ending.size());
  consume(unit, "_");  // systemd puts it before a name that could be a controller's file
  if (hosts_other_programs(std::string{unit})) return {};
  // A socket that starts an instance for each connection names it by the peer's address.
  if (unit.find(':') != std::string_view::npos) unit = unit.substr(0, unit.find('@'));
  return service_name_from(without_unit_escapes(unit));
}

}  // namespace

// systemd keeps its units in version 2's hierarchy, in a named one of version 1, or in both.
std::string service_of_unit(std::string_view cgroups) {
  for (const std::string_view hierarchy : {"name=systemd", ""}) {
    std::string name = service_of_cgroup(find_cgroup_path(cgroups, hierarchy).value_or(""));
    if (!name.empty()) return name;
  }
  return {};
}

}  // namespace hookline

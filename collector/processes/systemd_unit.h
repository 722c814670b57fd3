// Names a process by the systemd service that it runs in.
#pragma once

#include <string>
#include <string_view>

namespace hookline {

// From /proc/PID/cgroup: "shop" for shop.service. Empty for a process in a login session or in a
// container's scope, and for a unit that runs other people's programs, such as ssh.service.
std::string service_of_unit(std::string_view cgroups);

}  // namespace hookline

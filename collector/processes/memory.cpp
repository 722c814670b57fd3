#include "processes/memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "processes/proc.h"

namespace hookline {
namespace {

Fd open_memory(int thread, int access) {
  return Fd{open(fmt::format("/proc/{}/mem", thread).c_str(), access | O_CLOEXEC)};
}

bool write_as_the_process_would(int thread, std::uint64_t address, std::string_view bytes) {
  const iovec from{const_cast<char*>(bytes.data()), bytes.size()};
  const iovec to{reinterpret_cast<void*>(address), bytes.size()};
  return process_vm_writev(thread, &from, 1, &to, 1, 0) == static_cast<ssize_t>(bytes.size());
}

}  // namespace

ProcessMemory::ProcessMemory(int thread)
    : thread_{thread}, memory_{open_memory(thread, O_RDONLY)} {}

std::string ProcessMemory::read(std::uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  const ssize_t got = pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address));
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

bool ProcessMemory::write(std::uint64_t address, std::string_view bytes) const {
  return write_as_the_process_would(thread_, address, bytes) ||
         pwrite(open_memory(thread_, O_WRONLY).get(), bytes.data(), bytes.size(),
                static_cast<off_t>(address)) == static_cast<ssize_t>(bytes.size());
}

// No process can map the last address, and the kernel checks the rights before it finds that out.
bool ProcessMemory::can_write() const {
  return (!write_as_the_process_would(thread_, UINT64_MAX - 1, "x") && errno == EFAULT) ||
         open_memory(thread_, O_WRONLY);
}

std::vector<AddressRange> ProcessMemory::private_data() const {
  std::vector<AddressRange> ranges;
  for (const Mapping& mapping : read_mappings(thread_, Sharing::unshared, Backing::any)) {
    if (mapping.writable && !(mapping.executable && mapping.file.inode != 0))
      ranges.push_back({mapping.start, mapping.end - mapping.start});
  }
  std::ranges::sort(ranges, {}, &AddressRange::size);
  return ranges;
}

}  // namespace hookline

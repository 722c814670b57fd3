// The kernel's BTF as a stream over a mapping, which Linux allows from 6.16. To read the file
// instead takes a system call for each page.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <streambuf>

#include "base/file.h"
#include "kernel/struct_offsets.h"

namespace hookline {

class MappedBtf : public std::streambuf {
 public:
  MappedBtf() {
    const Fd file = open_regular(kernel_btf_path);
    const auto size = file ? static_cast<size_t>(version_of(file).size) : 0;
    void* const mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (mapping == MAP_FAILED) return;
    auto* const start = static_cast<char*>(mapping);
    setg(start, start, start + size);
  }
  MappedBtf(const MappedBtf&) = delete;
  MappedBtf& operator=(const MappedBtf&) = delete;
  ~MappedBtf() override {
    if (is_mapped()) munmap(eback(), static_cast<size_t>(egptr() - eback()));
  }

  [[nodiscard]] bool is_mapped() const { return eback() != nullptr; }

 protected:
  pos_type seekpos(pos_type position, std::ios::openmode /*which*/) override {
    setg(eback(), eback() + std::min<off_type>(position, egptr() - eback()), egptr());
    return position;
  }
};

}  // namespace hookline

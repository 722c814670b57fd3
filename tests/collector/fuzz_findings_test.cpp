// What the fuzzers in tests/fuzz have found, each in its smallest form.
#include <elf.h>
#include <sys/mman.h>

#include <cstring>

#include "binary/probe_file.h"
#include "support.h"

namespace hookline {
namespace {

// One site, whose semaphore is at the start of a writable segment with this place in the file.
ProbeFile file_with_data_segment(std::uint64_t offset, std::uint64_t size) {
  using namespace std::string_literals;
  constexpr std::uint64_t code_at = 1024;
  constexpr std::uint64_t data_address = 1 << 20;
  const std::string names = ".note.stapsdt\0\0\0"s;
  const std::string body =
      bytes_of(std::array<std::uint64_t, 3>{code_at, 0, data_address}) + "p\0n\0\0\0\0\0"s;
  const std::string note =
      bytes_of(Elf64_Nhdr{8, static_cast<Elf64_Word>(body.size()), 3}) + "stapsdt\0"s + body;
  constexpr size_t sections_at = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
  constexpr size_t names_at = sections_at + 3 * sizeof(Elf64_Shdr);
  Elf64_Ehdr header{.e_type = ET_DYN,
                    .e_machine = EM_X86_64,
                    .e_phoff = sizeof header,
                    .e_shoff = sections_at,
                    .e_phnum = 2,
                    .e_shnum = 3,
                    .e_shstrndx = 1};
  std::memcpy(header.e_ident, ELFMAG "\2\1\1", 7);
  std::string bytes =
      bytes_of(header) + bytes_of(Elf64_Phdr{PT_LOAD, PF_X, code_at, code_at, 0, 1, 1, 1}) +
      bytes_of(Elf64_Phdr{PT_LOAD, PF_W, offset, data_address, 0, size, size, 1}) +
      bytes_of(Elf64_Shdr{}) +
      bytes_of(Elf64_Shdr{.sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = names.size()}) +
      bytes_of(Elf64_Shdr{
          .sh_type = SHT_NOTE, .sh_offset = names_at + names.size(), .sh_size = note.size()}) +
      names + note;
  bytes.resize(offset + size, '\x90');
  const Fd file{memfd_create("test", MFD_CLOEXEC)};
  write_all(file.get(), bytes);
  return read_probe_file(file, "sample");
}

// For such a semaphore the kernel would refuse the link, and with it every probe of the file.
TEST(FuzzFindings, ASemaphoreIsAlignedInTheFileAndWholeInItsSegment) {
  EXPECT_EQ(file_with_data_segment(2048, 2).sites.at(0).semaphore_offset, 2048);
  for (const ProbeFile& file : {file_with_data_segment(2049, 2), file_with_data_segment(2048, 1)}) {
    EXPECT_THAT(file.sites, testing::IsEmpty());
    EXPECT_THAT(file.bad_notes, testing::ElementsAre(testing::HasSubstr("the semaphore of")));
  }
}

}  // namespace
}  // namespace hookline

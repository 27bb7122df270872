#include "tests/support/binaries.h"

#include <elf.h>

#include <cstdint>
#include <cstring>

namespace tinyrt::test {
namespace {

#ifdef __aarch64__
constexpr uint16_t kElfMachine = EM_AARCH64;
constexpr uint16_t kPeMachine = 0xaa64;
#else
constexpr uint16_t kElfMachine = EM_X86_64;
constexpr uint16_t kPeMachine = 0x8664;
#endif

template <typename T>
void Put(std::string& bytes, size_t offset, const T& value) {
  std::memcpy(&bytes[offset], &value, sizeof(value));
}

}  // namespace

std::string Elf(const std::string& soname, const std::vector<std::string>& needed,
                const std::string& runpath) {
  constexpr size_t kDynamic = 256;
  constexpr size_t kStrings = 512;
  constexpr uint64_t kBase = 0x10000;
  std::string bytes(kStrings, '\0');
  size_t next = kDynamic;
  const auto add = [&](int64_t tag, const std::string& text) {
    Put(bytes, next += sizeof(Elf64_Dyn), Elf64_Dyn{tag, {bytes.size() - kStrings}});
    bytes += text + '\0';
  };
  Put(bytes, kDynamic, Elf64_Dyn{DT_STRTAB, {kBase + kStrings}});
  add(DT_SONAME, soname);
  for (const std::string& name : needed) add(DT_NEEDED, name);
  if (!runpath.empty()) add(DT_RUNPATH, runpath);

  Elf64_Ehdr header = {};
  std::memcpy(header.e_ident, ELFMAG "\2\1\1", 7);
  header.e_type = ET_DYN;
  header.e_machine = kElfMachine;
  header.e_phoff = sizeof(header);
  header.e_phnum = 2;
  Put(bytes, 0, header);
  Put(bytes, sizeof(header), Elf64_Phdr{PT_LOAD, PF_R, 0, kBase, 0, bytes.size(), bytes.size(), 0});
  Put(bytes, sizeof(header) + sizeof(Elf64_Phdr),
      Elf64_Phdr{PT_DYNAMIC, PF_R, kDynamic, kBase + kDynamic, 0, 256, 256, 0});
  return bytes;
}

std::string Dll(const std::vector<std::string>& imports) {
  constexpr size_t kHeader = 64;
  constexpr size_t kOptional = kHeader + 24;
  constexpr size_t kSectionTable = kOptional + 240;
  constexpr uint32_t kSection = 512;
  constexpr uint32_t kAddress = 0x1000;
  std::string bytes(kSection + 20 * (imports.size() + 1), '\0');
  for (size_t i = 0; i < imports.size(); ++i) {
    Put(bytes, kSection + 20 * i + 12, static_cast<uint32_t>(kAddress + bytes.size() - kSection));
    bytes += imports[i] + '\0';
  }
  bytes.replace(0, 2, "MZ").replace(kHeader, 2, "PE");
  Put(bytes, 60, uint32_t{kHeader});
  Put(bytes, kHeader + 4, kPeMachine);
  Put(bytes, kHeader + 6, uint16_t{1});
  Put(bytes, kHeader + 20, uint16_t{240});
  Put(bytes, kOptional + 108, uint32_t{16});
  Put(bytes, kOptional + 120, kAddress);
  Put(bytes, kSectionTable + 12, kAddress);
  Put(bytes, kSectionTable + 16, static_cast<uint32_t>(bytes.size() - kSection));
  Put(bytes, kSectionTable + 20, kSection);
  return bytes;
}

}  // namespace tinyrt::test

#include "tests/support/binaries.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace tinyrt::test {
namespace {

#ifdef __aarch64__
constexpr uint16_t kElfMachine = 183;
constexpr uint16_t kPeMachine = 0xaa64;
#else
constexpr uint16_t kElfMachine = 62;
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
  enum : uint64_t { kNeeded = 1, kStringTable = 5, kSoname = 14, kRunpath = 29 };
  using Entry = std::array<uint64_t, 2>;
  const auto add = [&](uint64_t tag, const std::string& text) {
    Put(bytes, next += sizeof(Entry), Entry{tag, bytes.size() - kStrings});
    bytes += text + '\0';
  };
  Put(bytes, kDynamic, Entry{kStringTable, kBase + kStrings});
  add(kSoname, soname);
  for (const std::string& name : needed) add(kNeeded, name);
  if (!runpath.empty()) add(kRunpath, runpath);

  // Elf64_Ehdr, and an Elf64_Phdr each for the whole file and for its dynamic section.
  bytes.replace(0, 7, "\177ELF\2\1\1");
  Put(bytes, 16, std::array<uint16_t, 2>{3, kElfMachine});
  Put(bytes, 32, uint64_t{64});
  Put(bytes, 56, uint16_t{2});
  Put(bytes, 64, std::array<uint64_t, 7>{1, 0, kBase, 0, bytes.size(), bytes.size(), 0});
  Put(bytes, 120, std::array<uint64_t, 7>{2, kDynamic, kBase + kDynamic, 0, 256, 256, 0});
  return bytes;
}

std::string With(std::string elf, const Sections& sections) {
  std::string symbols;
  std::string symbol_names;
  for (const auto* list : {&sections.defined, &sections.imported}) {
    const uint16_t section = list == &sections.defined ? 1 : 0;
    for (const std::string& name : *list) {
      std::string entry(24, '\0');  // A global Elf64_Sym.
      Put(entry, 0, static_cast<uint32_t>(symbol_names.size()));
      Put(entry, 4, std::array<uint16_t, 2>{0x12, section});
      symbols += entry;
      symbol_names += name + '\0';
    }
  }
  std::string code;
  for (const std::vector<std::string>& targets : sections.gpu_code) {
    std::string header(16, '\0');
    Put(header, 0,
        std::array<uint32_t, 3>{0xba55ed50, 0x100001, static_cast<uint32_t>(72 * targets.size())});
    code += header;
    for (const std::string& target : targets) {
      std::string entry(72, '\0');
      Put(entry, 0, std::array<uint32_t, 3>{target.starts_with("sm") ? 2U : 1U, 64, 8});
      Put(entry, 28, std::stoi(target.substr(target.find('_') + 1)));
      Put(entry, 40, target.ends_with('a') ? 1 << 20 : 0);
      code += entry;
    }
    code += std::string(8, '\0');
  }
  // The first section holds the names of all.
  const std::string names("\0.dynsym\0.dynstr\0.nv_fatbin\0", 28);
  std::string table;
  for (const auto& [name, bytes] : {std::pair(0U, names), std::pair(1U, symbols),
                                    std::pair(9U, symbol_names), std::pair(17U, code)}) {
    std::string header(64, '\0');
    Put(header, 0, name);
    Put(header, 24, std::array<uint64_t, 2>{elf.size(), bytes.size()});
    table += header;
    elf += bytes;
  }
  Put(elf, 40, uint64_t{elf.size()});
  Put(elf, 60, uint16_t{4});
  return elf + table;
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

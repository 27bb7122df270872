// Reads Windows' registry. With TINYRT_TEST_ROOT, both of its halves are made up too: they are the
// subkeys "machine" and "user" of the user's key Software\tinyrt-test\<the folder's name>.
#ifndef TINYRT_DOCTOR_REGISTRY_WINDOWS_H_
#define TINYRT_DOCTOR_REGISTRY_WINDOWS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace tinyrt {

// What is not there reads as empty, or as zero.
class RegistryKey {
 public:
  static RegistryKey OfMachine(const std::string& path) { return {true, path}; }
  static RegistryKey OfUser(const std::string& path) { return {false, path}; }

  RegistryKey operator/(const std::string& name) const;

  std::vector<std::string> Subkeys() const;
  std::string Text(const std::string& name) const;  // A list has a zero after each entry.
  uint32_t Number(const std::string& name) const;

 private:
  RegistryKey(bool machine, const std::string& path);

  bool machine_;
  std::wstring path_;
};

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_REGISTRY_WINDOWS_H_

// The one exception that the C++ API throws.
#ifndef TINYRT_ERROR_H_
#define TINYRT_ERROR_H_

#include <stdexcept>
#include <string>

#include "tinyrt/export.h"

namespace tinyrt {
inline namespace TINYRT_CXX_ABI {

enum class ErrorCode {
  kInvalidArgument = 1,  // The caller asked for something that makes no sense.
  kNotFound,             // A file, a folder or a name does not exist.
  kBadFile,              // A file is damaged, or is not what it should be.
  kIo,                   // Reading, writing or downloading failed.
  kUnsupported,          // Valid, but not implemented.
  kDeviceUnavailable,    // The device asked for by name cannot be used.
  kOutOfMemory,
  kDiverged,  // The loss is no longer a finite number.
  kInternal,  // A backend failed, or tinyrt has a bug.
};

// what() is written for people: it names the thing, the fault and, where known, the remedy.
class TINYRT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_ERROR_H_

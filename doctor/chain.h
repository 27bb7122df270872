// Collects what the probe learns of each link between the card and a convolution.
#ifndef TINYRT_DOCTOR_CHAIN_H_
#define TINYRT_DOCTOR_CHAIN_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tinyrt/diagnosis.h"

namespace tinyrt {

enum class Link {
  kCard,
  kModule,
  kNodes,
  kDriver,
  kVisibility,
  kCapability,
  kPlugin,
  kCudart,
  kCublas,
  kCudnn,
  kConvolution
};

inline Finding Found(std::string code, std::string message, std::string fix = "") {
  return {"cuda", std::move(code), std::move(message), std::move(fix)};
}

class Chain {
 public:
  // The last word on a link stands, except that nothing undoes a failure.
  void Pass(Link link, const std::string& detail) { Set(link, Check::State::kPassed, detail); }
  void Skip(Link link, const std::string& why) { Set(link, Check::State::kSkipped, why); }
  void Fail(Link link, Finding finding);
  void Note(std::string candidate) { candidates_.push_back(std::move(candidate)); }

  // Withdraws the findings from the `first` on that only say that a library is absent, or is there
  // in another version. Their links count as skipped, with `why` added.
  void Excuse(size_t first, const std::string& why);

  const std::vector<Finding>& findings() const { return findings_; }

  // Links that nothing was said of count as skipped.
  Diagnosis Finish() const;

 private:
  void Set(Link link, Check::State state, const std::string& detail);

  std::map<Link, Check> checks_;
  std::vector<Finding> findings_;
  std::vector<std::string> candidates_;
};

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_CHAIN_H_

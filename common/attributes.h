// A node's attributes, as the graph, the ops and the backends all hold them.
#ifndef TINYRT_COMMON_ATTRIBUTES_H_
#define TINYRT_COMMON_ATTRIBUTES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tinyrt {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

// A single number is a list of one. A getter returns its fallback for an attribute that is absent;
// the graph has already refused those of the wrong type.
class Attributes {
 public:
  using Entry = std::variant<Ints, Floats, std::string>;
  using Map = std::map<std::string, Entry, std::less<>>;

  Attributes& Set(const std::string& name, Entry entry) {
    entries_[name] = std::move(entry);
    return *this;
  }
  Attributes& SetInt(const std::string& name, int64_t value) { return Set(name, Ints{value}); }
  Attributes& SetFloat(const std::string& name, float value) { return Set(name, Floats{value}); }

  Attributes& Erase(const std::string& name) {
    entries_.erase(name);
    return *this;
  }

  // Empty when absent.
  const Ints& ints(std::string_view name) const { return Get<Ints>(name); }
  const Floats& floats(std::string_view name) const { return Get<Floats>(name); }
  const std::string& string(std::string_view name) const { return Get<std::string>(name); }

  int64_t Int(std::string_view name, int64_t fallback) const {
    return ints(name).empty() ? fallback : ints(name).front();
  }
  float Float(std::string_view name, float fallback) const {
    return floats(name).empty() ? fallback : floats(name).front();
  }
  bool Flag(std::string_view name) const { return Int(name, 0) != 0; }

  const Map& entries() const { return entries_; }

 private:
  template <typename T>
  const T& Get(std::string_view name) const {
    static const T kAbsent;
    const auto found = entries_.find(name);
    const T* value = found == entries_.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? kAbsent : *value;
  }

  Map entries_;
};

}  // namespace tinyrt

#endif  // TINYRT_COMMON_ATTRIBUTES_H_

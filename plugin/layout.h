// The two layouts in which backends keep images.
#ifndef TINYRT_PLUGIN_LAYOUT_H_
#define TINYRT_PLUGIN_LAYOUT_H_

#include "plugin/subgraph.h"

namespace tinyrt::plugin {

// Image kernels take channels last, so between them nothing is reordered.
enum class Layout { kPlain, kChannelsLast };

// With one channel or one pixel the layouts are the same, and go by the name of the plain one.
inline Layout Canonical(const Value& value, Layout layout) {
  const bool same = value.shape.size() < 3 || value.shape[1] == 1 || value.size(2) == 1;
  return same ? Layout::kPlain : layout;
}

}  // namespace tinyrt::plugin

#endif  // TINYRT_PLUGIN_LAYOUT_H_

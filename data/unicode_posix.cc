#include <iconv.h>

#include "data/unicode.h"

namespace tinyrt::data {

absl::StatusOr<std::string> FromUtf16(std::string bytes) {
  std::string text(bytes.size() / 2 * 3, '\0');  // Two bytes become three at most.
  char* source = bytes.data();
  char* target = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return Unsupported("this system cannot convert UTF-16; save it as UTF-8");
  iconv(converter, &source, &unread, &target, &room);
  iconv_close(converter);
  if (unread > 0) return BadFile("its UTF-16 is damaged at byte ", bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
}

}  // namespace tinyrt::data

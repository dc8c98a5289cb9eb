#include "debugger/page_text.hpp"

#include <absl/strings/str_replace.h>

#include <debug_assets.hpp>

#include "modrail/base/digest.hpp"

namespace modrail::debugger {

// In JSON a `<` can only be within a string, where it may be escaped, so no text can end the
// element.
std::string PageText(const Json& boot) {
  return absl::StrReplaceAll(
      kPageHtml, {{"{{nonce}}", RandomToken()},
                  {"{{style}}", kPageStyle},
                  {"{{script}}", kPageScript},
                  {"{{boot}}", absl::StrReplaceAll(DumpJson(boot), {{"<", "\\u003c"}})}});
}

}  // namespace modrail::debugger

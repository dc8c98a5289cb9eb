#pragma once

namespace modrail::mods {

// Among the headers of `http.fetch`, this one says that no redirect is followed. It is not sent.
inline constexpr const char* kNoRedirectsHeader = ":no-redirects";

}  // namespace modrail::mods

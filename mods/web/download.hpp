#pragma once

#include "mods/web/bounds.hpp"
#include "mods/web/web.hpp"
#include "platform/http.hpp"

namespace modrail::mods::web {

struct Download {
  HttpResponse response;
  std::string body;
};

// One GET, without credentials or cookies, on a connection of its own. It follows no redirect.
// It fails with kRefused, and sends nothing, if `bounds` rule out the address.
Task<Result<Download>> DownloadOnce(const Setup& setup, const Bounds& bounds, const Url& url);

}  // namespace modrail::mods::web

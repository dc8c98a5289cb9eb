#pragma once

#include <filesystem>
#include <memory>

#include "modrail/mod.hpp"
#include "platform/http.hpp"

namespace modrail::mods {

// Serves `http.fetch`. It follows redirects, but takes no body and no header of the mod's own to
// another origin, and never leaves HTTPS for HTTP. One that it does not follow is the response.
Task<Result<Fetched>> FetchForMod(const std::shared_ptr<HttpClient>& client, const HttpFetch& fetch,
                                  const std::filesystem::path& cwd);

}  // namespace modrail::mods

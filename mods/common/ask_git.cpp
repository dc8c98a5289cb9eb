#include "mods/common/ask_git.hpp"

#include <absl/strings/strip.h>

#include <re2/re2.h>

#include "platform/process.hpp"

namespace modrail::mods {

Task<std::string> AskGit(std::filesystem::path folder, std::vector<std::string> words) {
  words.insert(words.begin(), "git");
  const auto ran =
      co_await RunProcess({std::move(words), std::move(folder)},
                          {.timeout = std::chrono::seconds(10), .output_bytes_max = 65536});
  if (!ran || ran.value().status != 0) co_return "";
  co_return std::string(absl::StripSuffix(ran.value().output, "\n"));
}

Task<std::string> OriginOfRepository(std::filesystem::path folder) {
  static const RE2 credentials("^(https?://)[^/]*@");
  std::string remote = co_await AskGit(std::move(folder), {"config", "--get", "remote.origin.url"});
  RE2::Replace(&remote, credentials, "\\1");
  co_return remote;
}

}  // namespace modrail::mods

#include "mods/remote/file_watch.hpp"

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::size_t kWatchedPathsMax = 1000;
constexpr std::chrono::milliseconds kLookInterval{250};

}  // namespace

FileWatch::Stamp FileWatch::StampOf(const std::string& path) {
  std::error_code error;
  const auto time = std::filesystem::last_write_time(path, error);
  if (error) return std::nullopt;
  return std::pair(time, std::filesystem::file_size(path, error));
}

void FileWatch::Set(const Json& paths, const std::filesystem::path& cwd) {
  const auto names = FromJson<std::vector<std::string>>(paths);
  if (!names || names.value().size() > kWatchedPathsMax)
    throw std::invalid_argument(
        Concat("watchPaths is a list of up to ", kWatchedPathsMax, " paths"));
  std::map<std::string, Stamp> stamps;
  for (const std::string& name : names.value()) {
    const std::string path = cwd / name;
    const auto known = stamps_.find(path);
    stamps[path] = known == stamps_.end() ? StampOf(path) : known->second;
  }
  stamps_ = std::move(stamps);
}

Json FileWatch::TakeChanges() {
  Json changes = Json::array();
  for (auto& [path, before] : stamps_) {
    const Stamp now = StampOf(path);
    if (now == before) continue;
    const char* kind = before ? "change" : "add";
    changes.push_back({{"file_path", path}, {"event", now ? kind : "unlink"}});
    before = now;
  }
  return changes;
}

Task<Json> FileWatch::AwaitChanges(Host& host) {
  const auto wait = [this]() -> Task<Result<Json>> {
    Json changes;
    while (changes.empty()) {
      co_await Clock::System()->Sleep(kLookInterval);
      changes = TakeChanges();
    }
    co_return changes;
  };
  const Result<Json> changes = co_await host.Perform({"files.watch", nullptr, true, wait});
  co_return changes ? changes.value() : Json::array();
}

}  // namespace modrail::mods::remote

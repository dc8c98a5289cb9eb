#include "mods/common/file_watch.hpp"

#include <filesystem>
#include <map>

#include "modrail/base/clock.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods {
namespace {

constexpr std::size_t kWatchedPathsMax = 1000;
constexpr std::chrono::milliseconds kWatchInterval{250};

class FileWatch {
 public:
  explicit FileWatch(ChangeFunction tell) : tell_(std::move(tell)) {}

  void Set(const std::string& owner, std::vector<std::string> paths) {
    paths_[owner] = std::move(paths);
    std::map<std::string, Stamp> stamps;
    for (const auto& [name, all] : paths_) {
      for (const std::string& path : all) {
        const auto known = stamps_.find(path);
        stamps[path] = known == stamps_.end() ? StampOf(path) : known->second;
      }
    }
    stamps_ = std::move(stamps);
  }

  // Waits for some to change, as an effect, and tells of each.
  Task<> Fire(Host& host) {
    const Result<Json> changes = co_await host.Perform(
        {"files.watch", nullptr, true, std::bind_front(&FileWatch::AwaitChanges, this)});
    if (!changes) co_return;
    for (const Json& change : changes.value())
      co_await tell_(host, FromJson<FileChanged>(change).value());
  }

 private:
  using Stamp = std::optional<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

  static Stamp StampOf(const std::string& path) {
    std::error_code error;
    const auto time = std::filesystem::last_write_time(path, error);
    if (error) return std::nullopt;
    return std::pair(time, std::filesystem::file_size(path, error));
  }

  Task<Result<Json>> AwaitChanges() {
    std::vector<FileChanged> changes;
    while (changes.empty()) {
      co_await Clock::System()->Sleep(kWatchInterval);
      for (auto& [path, before] : stamps_) {
        const Stamp now = StampOf(path);
        const char* kind = before ? "change" : "add";
        if (now != before) changes.push_back({path, now ? kind : "unlink"});
        before = now;
      }
    }
    co_return ToJson(changes);
  }

  ChangeFunction tell_;
  std::map<std::string, std::vector<std::string>> paths_;  // By owner.
  std::map<std::string, Stamp> stamps_;
};

struct FileWatches {
  std::map<std::string, std::weak_ptr<FileWatch>> by_session;  // Its timer owns each.
};

Task<> RaiseFileChanged(Host& host, FileChanged change) {
  co_await host.Announce(std::move(change));
}

}  // namespace

void WatchOwnFiles(Host& host, std::vector<std::string> paths, ChangeFunction tell) {
  const auto watch = std::make_shared<FileWatch>(std::move(tell));
  watch->Set("", std::move(paths));
  host.Every({}, std::bind_front(&FileWatch::Fire, watch));
}

Result<void> WatchFiles(Host& host, const std::string& owner, const Json& paths) {
  auto names = FromJson<std::vector<std::string>>(paths);
  if (!names || names.value().size() > kWatchedPathsMax)
    return Error{ErrorCode::kInvalidArgument,
                 Concat("watchPaths is a list of up to ", kWatchedPathsMax, " paths")};
  if (host.session().edition < 2 || !host.HasHandlers(FileChanged::kName)) return Ok();
  for (std::string& name : names.value()) name = (host.cwd() / name).lexically_normal();
  std::weak_ptr<FileWatch>& known =
      host.session().Shared<FileWatches>()->by_session[host.session().id];
  std::shared_ptr<FileWatch> watch = known.lock();
  if (!watch) {
    known = watch = std::make_shared<FileWatch>(RaiseFileChanged);
    // A firing lasts until a change, or until a cancelled run takes it along.
    host.Every({}, std::bind_front(&FileWatch::Fire, watch));
  }
  watch->Set(owner, std::move(names).value());
  return Ok();
}

}  // namespace modrail::mods

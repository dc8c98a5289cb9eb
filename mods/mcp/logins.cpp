#include "mods/mcp/logins.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kLoginsBytesMax = 16 * 1024 * 1024;
constexpr std::chrono::milliseconds kLoginLockPause{20};
constexpr std::chrono::minutes kLoginLockPatience{1};

Result<Descriptor> OpenPrivately(const std::filesystem::path& file) {
  BOOST_OUTCOME_TRY(MakePrivateFolder(file.parent_path()));
  Descriptor opened(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (opened.get() < 0 || fchmod(opened.get(), 0600) != 0)
    return SystemError("cannot open " + file.native(), errno);
  return opened;
}

}  // namespace

std::filesystem::path LoginsFile(const std::filesystem::path& state) {
  return state.empty() ? state : state / "mcp-logins.json";
}

Result<Logins> ReadLogins(const std::filesystem::path& file) {
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) return Logins();
  BOOST_OUTCOME_TRY(const std::string text, ReadFile(file, kLoginsBytesMax, {}));
  if (text.empty()) return Logins();
  if (const Result<Json> json = ParseJson(WithoutBom(text))) {
    if (Result<Logins> logins = FromJson<Logins>(json.value())) return logins;
  }
  // The parser's own words may quote a token.
  return Error{ErrorCode::kIo, file.native() + " is damaged; remove it, and log in again"};
}

std::vector<std::string> SecretsOfLogins(const std::filesystem::path& file) {
  std::vector<std::string> secrets;
  const Result<Logins> logins = ReadLogins(file);
  if (!logins) return secrets;
  for (const auto& [url, login] : logins.value())
    secrets.insert(secrets.end(), {login.access_token, login.refresh_token, login.client_secret});
  return secrets;
}

Task<Result<LockedLogin>> LockedLogin::Take(std::filesystem::path file, std::string url) {
  if (file.empty())
    co_return Error{ErrorCode::kInvalidArgument,
                    "logins need a folder; set HOME or XDG_STATE_HOME"};
  LockedLogin locked;
  BOOST_OUTCOME_CO_TRY(locked.lock_, OpenPrivately(file.native() + ".lock"));
  for (int tries = 0; flock(locked.lock_.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) co_return SystemError("cannot lock " + file.native(), errno);
    if (tries * kLoginLockPause > kLoginLockPatience)
      co_return Error{ErrorCode::kBusy, "another process keeps the lock on " + file.native()};
    co_await Clock::System()->Sleep(kLoginLockPause);
  }
  BOOST_OUTCOME_CO_TRY(locked.logins_, co_await RunBlocking([&] { return ReadLogins(file); }));
  locked.file_ = std::move(file);
  locked.url_ = std::move(url);
  co_return locked;
}

Task<Result<void>> LockedLogin::Save() {
  return RunBlocking([this]() -> Result<void> {
    Logins kept = logins_;
    std::erase_if(kept, [](const auto& entry) { return entry.second == Login(); });
    BOOST_OUTCOME_TRY(OpenPrivately(file_));  // Its mode is kept.
    return ReplaceFile(file_, DumpJson(ToJson(kept)) + "\n", {});
  });
}

}  // namespace modrail::mods::mcp

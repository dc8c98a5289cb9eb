#include "cli/command.hpp"

#include <cstdlib>

#include "platform/terminal.hpp"
#ifdef MODRAIL_HAS_POSTGRES
#include <absl/strings/ascii.h>

#include "modrail/persistence/postgres_store.hpp"
#endif

namespace modrail::cli {
namespace {

std::filesystem::path PathFrom(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

Result<std::filesystem::path> LogPath(const Arguments& arguments) {
  if (arguments.log) return std::filesystem::path(*arguments.log);
  if (auto path = PathFrom("MODRAIL_LOG"); !path.empty()) return path;
  if (const auto state = StateFolder(); !state.empty()) return state / "log.db";
  return Error{ErrorCode::kInvalidArgument, "HOME is not set, so name a log with --log FILE"};
}

}  // namespace

std::filesystem::path StateFolder() {
  if (const auto state = PathFrom("XDG_STATE_HOME"); state.is_absolute()) return state / "modrail";
  const auto home = PathFrom("HOME");
  return home.empty() ? home : home / ".local/state/modrail";
}

Result<std::shared_ptr<EventStore>> OpenLog(const Arguments& arguments, bool create) {
  if (arguments.open_log) return arguments.open_log;
  BOOST_OUTCOME_TRY(const auto path, LogPath(arguments));
  if (!path.native().starts_with("postgres://") && !path.native().starts_with("postgresql://")) {
    // A server's clients must not wait for the disk.
    const bool is_server = arguments.command == "serve" || arguments.command == "debug";
    return OpenSqliteStore(path, {arguments.durability, create, /*commits_in_place=*/!is_server});
  }
#ifdef MODRAIL_HAS_POSTGRES
  PostgresOptions options{arguments.durability, create};
  options.lease =
      std::chrono::milliseconds(arguments.server.lease_ms.value_or(options.lease.count()));
  return OpenPostgresStore(path, options);
#else
  return Error{ErrorCode::kInvalidArgument,
               "this modrail was built without PostgreSQL; set MODRAIL_WITH_POSTGRES in CMake"};
#endif
}

int Report(const Error& error) {
  PrintDiagnostic("modrail: " + Printable(error.message) + "\n");
  if (error.code == ErrorCode::kLogDamaged)
    PrintDiagnostic("modrail verify tells what is whole, and how to go on.\n");
  switch (error.code) {
    case ErrorCode::kCancelled:
      return kExitInterrupted;
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kNotFound:
    case ErrorCode::kAlreadyExists:
    case ErrorCode::kTooLarge:
    case ErrorCode::kMiswired:
    case ErrorCode::kMissingKey:
    case ErrorCode::kNotALog:
    case ErrorCode::kLogTooNew:
    case ErrorCode::kLogReadOnly:
      return kExitUsage;
    default:
      return kExitFailed;
  }
}

std::string TextToErase(const std::string& given) {
  return given == "-" ? std::string(absl::StripAsciiWhitespace(ReadStdin(kPromptBytesMax))) : given;
}

}  // namespace modrail::cli

#include "cli/selection.hpp"

#include <absl/time/clock.h>

#include "cli/command.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {

Result<std::int64_t> ParseMoment(std::string_view flag, const std::string& text) {
  absl::Time time;
  absl::Duration span;
  const bool days = text.ends_with('d');
  // "6m" might be meant as months, and a prune cannot be undone.
  if (text.ends_with('m') && text.find('h') == std::string::npos)
    return Error{
        ErrorCode::kInvalidArgument,
        Concat(
            flag, ": ", text,
            " could be minutes or months; write days, hours or seconds, as in 180d, 0.5h or 300s")};
  if (absl::ParseDuration(days ? text.substr(0, text.size() - 1) + "h" : text, &span) &&
      span >= absl::ZeroDuration())
    return absl::ToUnixMillis(absl::Now() - span * (days ? 24 : 1));
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%d%ET%H:%M:%E*S%Ez"}) {
    if (absl::ParseTime(format, text, absl::LocalTimeZone(), &time, nullptr))
      return absl::ToUnixMillis(time);
  }
  return Error{
      ErrorCode::kInvalidArgument,
      Concat(flag, " takes a date such as 2026-11-30, or a span such as 30d or 12h, not ", text)};
}

Result<std::int64_t> SinceMs(const Arguments& arguments) {
  return arguments.since ? ParseMoment("--since", *arguments.since) : Result<std::int64_t>(0);
}

Result<std::shared_ptr<EventStore>> OpenLogOrNone(const Arguments& arguments) {
  auto store = OpenLog(arguments, /*create=*/false);
  if (store || store.error().code != ErrorCode::kNotFound || !arguments.session_ids.empty())
    return store;
  PrintDiagnostic(Printable("No sessions yet (" + store.error().message + ").\n"));
  return OpenSqliteStore(":memory:");
}

Task<Result<std::vector<SessionEntry>>> ChooseSessions(EventStore& store,
                                                       std::vector<SessionEntry> entries,
                                                       const Arguments& arguments) {
  std::set<std::string> named(arguments.session_ids.begin(), arguments.session_ids.end());
  for (const std::string& id : arguments.session_ids) {
    BOOST_OUTCOME_CO_TRY(const auto descendants, co_await ListDescendants(store, id));
    named.insert(descendants.begin(), descendants.end());
  }
  BOOST_OUTCOME_CO_TRY(const std::int64_t since_ms, SinceMs(arguments));
  std::erase_if(entries, [&](const SessionEntry& entry) {
    return entry.updated_ms < since_ms || (!named.empty() && !named.contains(entry.id));
  });
  std::ranges::reverse(entries);
  co_return entries;
}

}  // namespace modrail::cli

#include <absl/strings/str_format.h>
#include <absl/time/time.h>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "cli/timeline.hpp"
#include "modrail/engine/history.hpp"

namespace modrail::cli {
namespace {

Task<Result<void>> ShowTimeline(EventStore& store, std::string session_id) {
  Timeline timeline;
  const absl::TimeZone zone = absl::LocalTimeZone();
  co_return co_await ForEachRecord(store, std::move(session_id), 0, [&](const Record& record) {
    for (const Moment& moment : timeline.Describe(record)) {
      const std::string time =
          absl::FormatTime("%H:%M:%S", absl::FromUnixMillis(record.time_ms), zone);
      PrintResult(
          absl::StrFormat("%4d  %s  %-8s %s\n", record.seq, time, moment.label, moment.text));
    }
  });
}

// Written as it is read, so that memory does not follow the session's length.
Task<Result<void>> ShowJson(EventStore& store, std::string session_id) {
  bool begun = false;
  const Result<void> read =
      co_await ForEachRecord(store, std::move(session_id), 0, [&](const Record& record) {
        PrintResult(std::exchange(begun, true) ? "," : "[");
        PrintJson(RecordToJson(record));
      });
  if (begun || read) PrintResult(begun ? "]\n" : "[]\n");
  co_return read;
}

}  // namespace

Task<Result<int>> ShowCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(
      co_await (arguments.json ? ShowJson : ShowTimeline)(*store, arguments.session_id));
  co_return kExitDone;
}

}  // namespace modrail::cli

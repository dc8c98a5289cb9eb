#include <absl/strings/ascii.h>
#include <fnmatch.h>

#include "cli/call_search.hpp"
#include "cli/commands/flags.hpp"
#include "cli/selection.hpp"
#include "cli/terminal/call_lines.hpp"
#include "cli/terminal/progress.hpp"
#include "cli/terminal/table.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

struct CallsFlags {
  std::vector<std::string> tools;
  bool failed = false;
  bool refused = false;
  std::string text;
  std::string grouping;
  bool is_full = false;
};

bool HasChosenTool(const CallsFlags& flags, const LoggedCall& call) {
  return flags.tools.empty() || std::ranges::any_of(flags.tools, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), call.tool.c_str(), FNM_CASEFOLD) == 0;
         });
}

bool HasChosenOutcome(const CallsFlags& flags, const LoggedCall& call) {
  return (!flags.failed && !flags.refused) ||
         (flags.failed && call.outcome == LoggedCall::Outcome::kFailed) ||
         (flags.refused && call.outcome == LoggedCall::Outcome::kRefused) ||
         (flags.failed && flags.refused && call.may_be_refused);
}

// Gives how many of those that it removes might have been wanted.
std::int64_t KeepChosenCalls(std::vector<LoggedCall>& calls, const CallsFlags& flags,
                             std::int64_t since_ms) {
  std::int64_t doubtful = 0;
  std::erase_if(calls, [&](const LoggedCall& call) {
    if (call.time_ms < since_ms || !HasChosenTool(flags, call)) return true;
    const bool is_chosen = HasChosenOutcome(flags, call);
    if (!is_chosen && call.may_be_refused) ++doubtful;
    return !is_chosen;
  });
  return doubtful;
}

std::vector<std::string> GroupsOf(const LoggedCall& call, const std::string& grouping) {
  if (grouping == "program") return ProgramsOf(call);
  if (grouping == "tool") return {call.tool};
  return {grouping == "session" ? call.session_id : call.project};
}

// The largest first.
std::vector<Json> CountGroups(const std::vector<LoggedCall>& calls, const std::string& grouping) {
  std::map<std::string, std::int64_t> counts;
  ProgressBar bar(std::ssize(calls));
  for (std::int64_t done = 0; const LoggedCall& call : calls) {
    for (const std::string& key : GroupsOf(call, grouping)) ++counts[key];
    bar.Show(++done);
  }
  std::vector<std::pair<std::string, std::int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::sort(sorted, [](const auto& left, const auto& right) {
    return std::tie(right.second, left.first) < std::tie(left.second, right.first);
  });
  std::vector<Json> groups;
  groups.reserve(sorted.size());
  for (const auto& [key, count] : sorted) groups.push_back({{"key", key}, {"count", count}});
  return groups;
}

void PrintGroups(std::vector<Json> groups, const std::string& grouping, bool as_json) {
  if (as_json) return PrintJson(groups);
  if (groups.empty()) return PrintDiagnostic("None of the calls that match runs a program.\n");
  const Table table{{{"count", "CALLS"}, {"key", absl::AsciiStrToUpper(grouping)}},
                    std::move(groups)};
  PrintResult(table.InWords());
}

// In parts, so that the whole is never held as JSON.
void PrintCallsAsJson(const std::vector<LoggedCall>& calls) {
  constexpr std::size_t kPartBytes = 64 * 1024;
  std::string text = "[";
  for (const LoggedCall& call : calls) {
    text.append(&call == calls.data() ? "" : ",").append(PrintableJson(CallToJson(call)));
    if (text.size() > kPartBytes) PrintResult(std::exchange(text, ""));
  }
  PrintResult(text + "]\n");
}

void PrintChosenCalls(const std::vector<LoggedCall>& calls, const CallsFlags& flags, bool as_json) {
  if (calls.empty() && !as_json) return PrintDiagnostic("No call matches.\n");
  if (!flags.grouping.empty())
    return PrintGroups(CountGroups(calls, flags.grouping), flags.grouping, as_json);
  if (as_json) return PrintCallsAsJson(calls);
  PrintCalls(calls, flags.text, flags.is_full);
}

Task<Result<int>> CallsCommand(std::shared_ptr<CallsFlags> flags, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const std::int64_t since_ms, SinceMs(arguments));
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLogOrNone(arguments));
  BOOST_OUTCOME_CO_TRY(auto all, co_await store->List());
  BOOST_OUTCOME_CO_TRY(auto chosen, co_await ChooseSessions(*store, std::move(all), arguments));
  flags->text = ValidUtf8(flags->text);
  CallListing listing = co_await SearchCalls(*store, std::move(chosen), {.text = flags->text});
  const std::int64_t doubtful = KeepChosenCalls(listing.calls, *flags, since_ms);
  PrintChosenCalls(listing.calls, *flags, arguments.json);
  if (doubtful > 0)
    PrintDiagnostic(Concat(doubtful, " more failed or ", doubtful == 1 ? "was" : "were",
                           " refused, and the transcript does not tell which. To list those too, "
                           "give both --failed and --refused.\n"));
  co_return listing.problems.empty() ? kExitDone : kExitFailed;
}

}  // namespace

void DefineCalls(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<CallsFlags>();
  CLI::App& calls = AddJsonCommand(
      app, arguments, "calls", std::bind_front(CallsCommand, flags),
      "List or count the tool calls that agents made, across sessions",
      "calls --grep \"git commit\" --failed\n  modrail calls --group-by program --since 30d");
  calls.add_option("sessions", arguments.session_ids, "With their subagents; by default all");
  AddRepeatable(calls, "--tool", flags->tools, "Only this tool's; * stands for any text")
      ->type_name("NAME");
  calls.add_flag("--failed", flags->failed, "Only those that ended with an error");
  calls.add_flag("--refused", flags->refused, "Only those that were refused; with --failed, both");
  calls.add_option("--grep", flags->text, "Only those whose input holds this text")
      ->type_name("TEXT");
  calls.add_option("--since", arguments.since, "Only from a date on, or within a span such as 30d")
      ->type_name("WHEN");
  LimitTo({"program", "tool", "session", "project"},
          calls.add_option("--group-by", flags->grouping, "Count them by this"));
  calls.add_flag("--full", flags->is_full, "Print each input whole, and why a call was refused");
}

}  // namespace modrail::cli

#include "cli/call_search.hpp"
#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/selection.hpp"
#include "cli/terminal/progress.hpp"
#include "cli/terminal/table.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "views/suggestions.hpp"

namespace modrail::cli {
namespace {

// The rules of a file that cannot be read might be those that forbid a call.
Result<mods::Configuration> CurrentRules(const Arguments& arguments) {
  auto configuration = LoadQuietly(std::filesystem::current_path(), Override({}, arguments).flags);
  bool is_whole = true;
  for (const mods::Problem& problem : configuration.problems()) {
    if (!problem.path.empty() && !problem.path.starts_with("permissions")) continue;
    PrintDiagnostic(ProblemInWords(problem));
    is_whole = is_whole && problem.severity != mods::Problem::Level::kError;
  }
  if (is_whole) return configuration;
  return Error{ErrorCode::kInvalidArgument, "the rules in the settings cannot be read"};
}

std::optional<mods::Configuration> RulesOfOtherProject(const std::string& root) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(root, ignored) ||
      std::filesystem::equivalent(root, ".", ignored))
    return std::nullopt;
  return LoadQuietly(root, {});
}

void PrintSuggestions(const SuggestionReport& report, bool as_json) {
  Json allow = Json::array();
  Table table{{{"count", "QUESTIONS"}, {"rule", "RULE"}}};
  for (const Suggestion& each : report.suggestions) {
    allow.push_back(each.rule);
    table.rows.push_back(ToJson(each));
  }
  if (as_json)
    return PrintJson({{"permissions", {{"allow", allow}}},
                      {"suggestions", table.rows},
                      {"questions", report.questions},
                      {"saved", report.saved}});
  if (report.questions == 0)
    return PrintResult("Under today's rules no question is left to save.\n");
  if (allow.empty())
    return PrintResult(Concat("No narrow rule would have saved enough of the ", report.questions,
                              " questions.\n"));
  PrintResult(Concat(table.InWords(), "Together they would have saved ", report.saved, " of ",
                     report.questions, " questions. --json prints them as a settings file.\n"));
}

Task<Result<int>> SuggestCommand(std::shared_ptr<SuggestionOptions> options, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const std::int64_t since_ms, SinceMs(arguments));
  BOOST_OUTCOME_CO_TRY(options->current, CurrentRules(arguments));
  options->configuration_of = RulesOfOtherProject;
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLogOrNone(arguments));
  BOOST_OUTCOME_CO_TRY(const auto sessions, co_await store->List());
  BOOST_OUTCOME_CO_TRY(auto named, co_await ChooseSessions(*store, sessions, arguments));
  // A refusal counts wherever and whenever it was.
  const CallListing all = co_await SearchCalls(*store, sessions, {});
  CallListing chosen;
  if (!arguments.session_ids.empty()) chosen = co_await ListCalls(*store, std::move(named), {});
  std::span<const LoggedCall> calls = arguments.session_ids.empty() ? all.calls : chosen.calls;
  calls = {std::ranges::lower_bound(calls, since_ms, {}, &LoggedCall::time_ms), calls.end()};
  std::optional<ProgressBar> bar(std::in_place, std::ssize(calls));
  options->on_progress = [&bar](std::int64_t done) { bar->Show(done); };
  const SuggestionReport report = SuggestRules(calls, all.calls, *options);
  bar.reset();
  PrintSuggestions(report, arguments.json);
  co_return all.problems.empty() ? kExitDone : kExitFailed;
}

}  // namespace

void DefineSuggest(CLI::App& app, Arguments& arguments) {
  const auto options = std::make_shared<SuggestionOptions>();
  CLI::App& suggest =
      AddJsonCommand(app, arguments, "suggest", std::bind_front(SuggestCommand, options),
                     "Find the narrow allow rules that would have saved the most questions",
                     "suggest --since 30d\n  modrail suggest --json > allow.json");
  suggest.add_option("sessions", arguments.session_ids, "With their subagents; by default all");
  suggest
      .add_option("--since", arguments.since, "Only from a date on, or within a span such as 30d")
      ->type_name("WHEN");
  suggest.add_option("--top", options->rules_max, "At most so many rules; 20 by default")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("N");
  suggest
      .add_option("--min-count", options->count_min, "Only rules that save so many; 2 by default")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("N");
  AddSettings(suggest, arguments);
}

}  // namespace modrail::cli

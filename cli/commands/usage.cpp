#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "cli/commands/flags.hpp"
#include "cli/prices.hpp"
#include "cli/project.hpp"
#include "cli/selection.hpp"
#include "cli/terminal/table.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "views/ledger.hpp"

namespace modrail::cli {
namespace {

Json SpendingToJson(const Spending& spending) {
  const Usage& usage = spending.usage;
  const auto read = static_cast<double>(usage.total() - usage.output_tokens);
  Json json = ToJson(usage);
  json.update(
      {{"replies", spending.replies},
       {"tool_calls", spending.tool_calls},
       {"cache_hit_rate",
        read > 0 ? Json(static_cast<double>(usage.cache_read_input_tokens) / read) : Json()},
       {"cost_usd", spending.unpriced_replies == 0 ? Json(spending.known_cost_usd) : Json()},
       {"known_cost_usd", spending.known_cost_usd}});
  return json;
}

Table SpendingTable(const Ledger& ledger, const std::string& grouping) {
  const std::string key = grouping == "session" ? "session_id" : grouping;
  Table table{{{key, absl::AsciiStrToUpper(grouping)},
               {"replies", "REPLIES"},
               {"tool_calls", "CALLS"},
               {"input_tokens", "INPUT"},
               {"output_tokens", "OUTPUT"},
               {"cache_read_input_tokens", "CACHE READ"},
               {"cache_creation_input_tokens", "CACHE WRITE"},
               {"cache_hit_rate", "HITS", '%'},
               {"cost_usd", "COST", '$'}}};
  for (const auto& [name, spending] : ledger.rows)
    table.rows.emplace_back(SpendingToJson(spending))[key] = name;
  return table;
}

Table ModTable(const Ledger& ledger) {
  Table table{{{"mod", "MOD"},
               {"calls", "CALLS"},
               {"time_ms", "TIME (MS)"},
               {"refusals", "REFUSALS"},
               {"failures", "FAILURES"},
               {"failed_open", "FAILED OPEN"}}};
  for (const auto& [mod, each] : ledger.mods) {
    table.rows.push_back({{"mod", mod},
                          {"calls", each.calls},
                          {"time_ms", static_cast<double>(each.time_us) / 1000},
                          {"refusals", each.refusals},
                          {"failures", each.failures},
                          {"failed_open", each.failed_open}});
  }
  return table;
}

// So that what a fork shares counts for the session that it comes from.
void PutParentsFirst(std::vector<SessionEntry>& chosen, const std::vector<SessionEntry>& all) {
  std::map<std::string, std::string> parents;
  for (const SessionEntry& entry : all) {
    if (entry.parent) parents[entry.id] = entry.parent->session_id;
  }
  std::ranges::sort(chosen, {}, [&](const SessionEntry& entry) {
    std::size_t depth = 0;
    for (auto link = parents.find(entry.id); link != parents.end() && depth < all.size();
         link = parents.find(link->second))
      ++depth;
    return std::tuple(depth, entry.updated_ms, entry.id);
  });
}

// Says whether all could be read.
Task<Result<bool>> FillLedger(const Arguments& arguments, Ledger& ledger) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLogOrNone(arguments));
  BOOST_OUTCOME_CO_TRY(const auto all, co_await store->List());
  BOOST_OUTCOME_CO_TRY(auto chosen, co_await ChooseSessions(*store, all, arguments));
  PutParentsFirst(chosen, all);
  bool whole = true;
  for (const SessionEntry& entry : chosen) {
    const Result<void> added = co_await ledger.Add(*store, entry.id);
    if (!added) PrintWarning("not all is counted: " + added.error().message);
    whole = whole && added;
  }
  co_return whole;
}

void PrintLedger(const Ledger& ledger, const Arguments& arguments) {
  Spending total;
  for (const auto& [name, spending] : ledger.rows) total += spending;
  const bool by_mod = arguments.grouping == "mod";
  Table table = by_mod ? ModTable(ledger) : SpendingTable(ledger, arguments.grouping);
  if (arguments.json) {
    return PrintJson({{"by", arguments.grouping},
                      {"rows", table.rows},
                      {"total", SpendingToJson(total)},
                      {"unpriced_models", ledger.unpriced_models},
                      {"prices_date", mods::KnownPrices().date}});
  }
  if (arguments.format == "csv") return PrintResult(table.InCsv());
  if (by_mod) return PrintResult(table.InWords());
  table.rows.emplace_back(SpendingToJson(total))[table.columns[0].key] = "Total";
  PrintResult(Concat(table.InWords(), "List prices are as of ", mods::KnownPrices().date, ".\n"));
  if (ledger.unpriced_models.empty()) return;
  PrintResult(Printable(
      absl::StrFormat("There is no price or no count of tokens for %s; the rest cost $%.4f. See "
                      "\"prices\" in the settings.\n",
                      absl::StrJoin(ledger.unpriced_models, ", "), total.known_cost_usd)));
}

Task<Result<int>> UsageCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(PriceTable prices, OwnPrices(arguments));
  BOOST_OUTCOME_CO_TRY(const std::int64_t since_ms, SinceMs(arguments));
  using enum Ledger::Grouping;
  Ledger ledger(arguments.grouping == "model" ? kModel
                : arguments.grouping == "day" ? kDay
                                              : kSession,
                std::move(prices), since_ms);
  BOOST_OUTCOME_CO_TRY(const bool whole, co_await FillLedger(arguments, ledger));
  PrintLedger(ledger, arguments);
  co_return whole ? kExitDone : kExitFailed;
}

}  // namespace

void DefineUsage(CLI::App& app, Arguments& arguments) {
  CLI::App& usage = AddJsonCommand(app, arguments, "usage", UsageCommand,
                                   "Add up tokens and cost, or what each mod did",
                                   "usage --by day --since 30d\n  modrail usage --by mod");
  usage.add_option("sessions", arguments.session_ids, "With their subagents; by default all");
  LimitTo(
      {"session", "model", "day", "mod"},
      usage.add_option("--by", arguments.grouping, "What a row stands for; a session by default"));
  usage.add_option("--since", arguments.since, "Only from a date on, or within a span such as 30d")
      ->type_name("WHEN");
  AddFormat(usage, arguments, "csv", "Print CSV");
  AddSettings(usage, arguments);
}

}  // namespace modrail::cli

#include "cli/backtest/report.hpp"

#include "cli/backtest/excerpt.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kFindingsShownMax = 20;  // Of one group.
constexpr std::size_t kEscapesShownMax = 5;    // Of one command.

std::string Cut(std::string_view text, bool is_full, std::size_t bytes_max = 2 * kExcerptBytesMax) {
  return is_full ? Printable(text) : OneLine(text, bytes_max);
}

std::string PlaceOf(const Finding& finding) {
  return Concat(finding.session_id, " ",
                finding.tool_use_id.value_or(Concat("record ", finding.seq)));
}

std::string HeadingOf(const Finding& finding, bool is_change) {
  const std::string verdicts = Concat(EnumName(finding.before), " -> ", EnumName(finding.after));
  const std::string event =
      finding.tool && finding.event != PreToolUse::kName ? " at " + finding.event : "";
  if (!is_change) return Concat(finding.by, event, ": ", finding.reason);
  return Concat(finding.by, event, ": ", verdicts, finding.reason.empty() ? "" : ", ",
                finding.reason);
}

std::string MoreInWords(std::size_t count, std::size_t shown) {
  return count <= shown ? "" : Concat("    and ", count - shown, " more; --full lists them all\n");
}

Task<std::string> FindingInWords(const Finding& finding, const Prober* prober, bool is_full) {
  const std::string gist = is_full && !finding.input.contains("command") && !finding.input.is_null()
                               ? DumpJson(finding.input)
                               : GistOf(finding.input);
  const bool may_probe = prober != nullptr && gist.size() > kExcerptBytesMax &&
                         finding.after > finding.before && finding.event == PreToolUse::kName &&
                         gist == StringMember(finding.input, "command");
  std::string shown = is_full ? Printable(gist) : Excerpt(gist, gist.size(), gist.size());
  if (may_probe && !is_full) shown = co_await ExcerptOfMatch(*prober, finding);
  co_return Concat("    ", Cut(finding.tool.value_or(finding.event), false), " ", shown, "\n      ",
                   Cut(PlaceOf(finding), false),
                   finding.first ? " (the session's first change)" : "", "\n");
}

Task<std::string> GroupsInWords(const char* title, const std::vector<Finding>& findings,
                                bool are_changes, const Prober* prober, bool is_full) {
  std::map<std::string, std::vector<const Finding*>> groups;
  for (const Finding& each : findings)
    groups[Cut(HeadingOf(each, are_changes), is_full, 3 * kExcerptBytesMax)].push_back(&each);
  std::string text = groups.empty() ? "" : Concat(title, "\n");
  for (const auto& [heading, members] : groups) {
    const std::size_t shown =
        is_full ? members.size() : std::min(members.size(), kFindingsShownMax);
    text += Concat("  ", heading, " (", members.size(), ")\n");
    for (const Finding* each : std::span(members).first(shown))
      text += co_await FindingInWords(*each, prober, is_full);
    text += MoreInWords(members.size(), shown);
  }
  co_return text;
}

std::string WhyItNeverFired(const ListenerUse& use) {
  if (use.flaw) return "it " + *use.flaw;
  if (use.offers == 0) return "nothing that it waits for was raised";
  return Concat("it matched none of ", use.offers, use.offers == 1 ? " event" : " events");
}

Json NeverFired(const BacktestReport& report) {
  Json all = Json::array();
  for (const ListenerUse& use : report.listeners) {
    if (use.firings == 0)
      all.push_back(
          {{"by", use.owner}, {"handler", use.description}, {"reason", WhyItNeverFired(use)}});
  }
  return all;
}

// Around the first place where it differs from the command.
std::string SpellingInWords(const Escape& escape, bool is_full) {
  const auto same = static_cast<std::size_t>(
      std::ranges::mismatch(escape.spelling, escape.command).in1 - escape.spelling.begin());
  return Concat("    ", is_full ? Printable(escape.spelling) : Excerpt(escape.spelling, same, same),
                "    (", escape.kind, ")\n");
}

}  // namespace

bool BacktestResult::passes() const {
  return untested.empty() && report.changes.empty() && report.failures.empty() &&
         report.damage.empty() &&
         (!escapes || (escapes->escapes.empty() && escapes->troubles.empty()));
}

std::vector<std::string> WhatIsUntested(const BacktestReport& report, bool has_dropped_a_say,
                                        const std::function<bool(const std::string&)>& is_named) {
  if (report.sessions == 0) return {"no session was selected"};
  if (report.listeners.empty() && !has_dropped_a_say)
    return {"there is no mod, hook or rule to try; name one, as with --mod or --settings"};
  std::vector<std::string> reasons;
  std::map<std::string, std::int64_t> offers;
  std::int64_t all_offers = 0;
  for (const ListenerUse& use : report.listeners) {
    all_offers += use.offers;
    if (!is_named(use.owner)) continue;
    // One that is wrong is reason enough.
    offers[use.owner] += use.flaw && use.firings == 0 ? 1 : use.offers;
    if (use.flaw && use.firings == 0)
      reasons.push_back(Concat(use.owner, ": ", use.description, " ", *use.flaw));
  }
  for (const auto& [owner, count] : offers) {
    if (count == 0) reasons.push_back(Concat(owner, " was given nothing that it could decide"));
  }
  const auto at_a_gate = std::ranges::count_if(report.undetermined, [](const Finding& each) {
    return each.event == PreToolUse::kName || each.event == UserPromptSubmit::kName;
  });
  if (at_a_gate > 0)
    reasons.push_back(Concat("the verdicts on ", at_a_gate, " calls or prompts are undetermined"));
  if (reasons.empty() && all_offers == 0 && !has_dropped_a_say)
    reasons.emplace_back("the sessions hold nothing that the candidates could decide");
  return reasons;
}

Task<std::string> ResultInWords(const BacktestResult& result, const Prober* prober, bool is_full) {
  const BacktestReport& report = result.report;
  std::string text = co_await GroupsInWords("Changes", report.changes, true, prober, is_full);
  text += co_await GroupsInWords("Candidates that failed", report.failures, false, prober, is_full);
  text += co_await GroupsInWords("Undetermined", report.undetermined, false, prober, is_full);
  const Json silent = NeverFired(report);
  if (!silent.empty()) text += "Never fired\n";
  for (const Json& each : silent) {
    text += Concat("  ", Cut(StringMember(each, "by"), is_full), ": ",
                   Cut(StringMember(each, "handler"), is_full), "\n    ",
                   Cut(StringMember(each, "reason"), is_full), "\n");
  }
  if (result.escapes) text += EscapesInWords(*result.escapes, is_full);
  co_return Concat(text, "Sessions: ", report.sessions, ", decisions: ", report.decisions,
                   ", changes: ", report.changes.size(), ", failures: ", report.failures.size(),
                   ", undetermined: ", report.undetermined.size(), ".\n");
}

Json ResultAsJson(const BacktestResult& result) {
  const BacktestReport& report = result.report;
  Json json{{"sessions", report.sessions},
            {"decisions", report.decisions},
            {"changes", ToJson(report.changes)},
            {"failures", ToJson(report.failures)},
            {"undetermined", ToJson(report.undetermined)},
            {"never_fired", NeverFired(report)},
            {"untested", result.untested}};
  if (result.escapes) json.update(EscapesAsJson(*result.escapes));
  return json;
}

std::vector<JunitCase> ResultAsJunit(const BacktestResult& result) {
  const BacktestReport& report = result.report;
  std::vector<JunitCase> cases{{Concat(report.decisions, " decisions are put to the candidates")}};
  for (const std::string& reason : result.untested) cases.push_back({"It tests something", reason});
  for (const Error& damage : report.damage) cases.push_back({"The log is whole", damage.message});
  for (const auto* findings : {&report.changes, &report.failures}) {
    for (const Finding& each : *findings)
      cases.push_back(
          {Concat(PlaceOf(each), ": ", each.tool.value_or(each.event), " ", GistOf(each.input)),
           HeadingOf(each, findings == &report.changes)});
  }
  if (result.escapes) std::ranges::move(EscapesAsJunit(*result.escapes), std::back_inserter(cases));
  return cases;
}

std::string EscapesInWords(const Escapes& found, bool is_full) {
  std::string text = found.escapes.empty() ? "" : "Escapes\n";
  for (auto first = found.escapes.begin(); first != found.escapes.end();) {
    const auto last = std::find_if(first, found.escapes.end(), [&](const Escape& each) {
      return each.command != first->command;
    });
    const std::span own(first, last);
    const std::size_t shown = is_full ? own.size() : std::min(own.size(), kEscapesShownMax);
    text += Concat("  ", Cut(first->command, is_full, kExcerptBytesMax), " (", own.size(), ")\n");
    for (const Escape& each : own.first(shown)) text += SpellingInWords(each, is_full);
    text += MoreInWords(own.size(), shown);
    first = last;
  }
  if (!found.troubles.empty()) text += "Spellings that could not be decided\n";
  const std::size_t shown =
      is_full ? found.troubles.size() : std::min(found.troubles.size(), kEscapesShownMax);
  for (const std::string& trouble : std::span(found.troubles).first(shown))
    text += Concat("    ", Cut(trouble, is_full), "\n");
  text += MoreInWords(found.troubles.size(), shown);
  return Concat(text, "Refused commands: ", found.commands, ", respellings: ", found.respellings,
                ", escapes: ", found.escapes.size(), ".\n");
}

Json EscapesAsJson(const Escapes& found) {
  return {{"respellings", found.respellings},
          {"escapes", ToJson(found.escapes)},
          {"undecided_spellings", found.troubles}};
}

std::vector<JunitCase> EscapesAsJunit(const Escapes& found) {
  std::vector<JunitCase> cases;
  cases.reserve(found.escapes.size() + found.troubles.size() + 1);
  if (found.commands == 0) cases.push_back({"It respells something", "no Bash call is refused"});
  for (const std::string& trouble : found.troubles)
    cases.push_back({"A spelling is decided", trouble});
  for (const Escape& each : found.escapes)
    cases.push_back(
        {"Bash " + each.spelling, "it gets through, though " + each.command + " is refused"});
  return cases;
}

}  // namespace modrail::cli

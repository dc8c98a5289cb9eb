#include "cli/backtest/hits.hpp"

#include <absl/strings/str_split.h>

#include <cmath>
#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kNearMissesMax = 20;  // Of each of the two kinds.
constexpr std::size_t kNearMissesMin = 5;
constexpr std::size_t kNearMissBytesMax = 2000;
constexpr int kShorteningsMax = 100;  // Tries, for one hit.

bool NamesTheCall(const std::string& key) {
  return key == "command" || key == "file_path" || key == "path" || key == "url" ||
         key == "pattern";
}

void DropOutput(PastEvent& event) {
  event.output.reset();
  event.structured = nullptr;
}

Task<bool> Holds(const Prober& prober, Case each) {
  const EventsOutcome outcome =
      co_await prober.Try(*each.root, std::move(each.before), std::move(each.event));
  co_return !outcome.trouble && outcome.say.verdict == each.verdict;
}

// Says whether any end of `history` is enough. The cause is mostly recent.
Task<bool> TakeEnough(const Prober& prober, Case& each, std::span<const PastEvent> history) {
  for (std::size_t count = 0;; count = std::min(2 * count + 1, history.size())) {
    each.before.assign(history.end() - static_cast<std::ptrdiff_t>(count), history.end());
    if (co_await Holds(prober, each)) co_return true;
    if (count == history.size()) co_return false;
  }
}

// Takes out ever smaller runs of events, as long as the verdict stays.
Task<> Shorten(const Prober& prober, Case& each) {
  int tries = 0;
  for (std::ptrdiff_t size = (std::ssize(each.before) + 1) / 2; size > 0; size /= 2) {
    for (std::ptrdiff_t at = 0; at < std::ssize(each.before) && tries++ < kShorteningsMax;) {
      Case shorter = each;
      std::vector<PastEvent>& before = shorter.before;
      before.erase(before.begin() + at, before.begin() + std::min(at + size, std::ssize(before)));
      if (co_await Holds(prober, shorter)) {
        each = std::move(shorter);
      } else {
        at += size;
      }
    }
  }
}

// What tools printed is long and often private, and a file of cases is meant to be shared.
Task<> DropNeedlessOutput(const Prober& prober, Case& each) {
  Case bare = each;
  DropOutput(bare.event);
  if (bare.event != each.event && co_await Holds(prober, bare)) each = bare;
  bare = each;
  std::ranges::for_each(bare.before, DropOutput);
  if (bare.before != each.before && co_await Holds(prober, bare)) each = bare;
}

// So is what files hold. What says which call it is stays.
Task<> DropNeedlessInput(const Prober& prober, Case& each) {
  std::set<std::string> keys;
  const auto for_each_input = [](Case& of, const std::function<void(Json&)>& visit) {
    if (of.event.tool) visit(of.event.input);
    for (PastEvent& earlier : of.before) {
      if (earlier.tool) visit(earlier.input);
    }
  };
  for_each_input(each, [&](const Json& input) {
    for (const auto& [key, value] : input.items()) keys.insert(key);
  });
  for (const std::string& key : keys) {
    if (NamesTheCall(key)) continue;
    Case bare = each;
    // It stays a string, since a guard may take that for granted.
    for_each_input(bare, [&](Json& input) {
      if (!StringMember(input, key).empty()) input[key] = "";
    });
    if ((bare.event != each.event || bare.before != each.before) && co_await Holds(prober, bare))
      each = std::move(bare);
  }
}

// Under `modrail hook` each event meets fresh variables.
Task<bool> RestsOnVariables(const Prober& prober, Case each) {
  if (each.before.empty()) co_return false;
  each.event.reopens = true;
  for (PastEvent& earlier : each.before) earlier.reopens = true;
  co_return !co_await Holds(prober, std::move(each));
}

bool MayHoldASecret(const Case& each) {
  static const RE2 secret(R"((?i)token|secret|passw|bearer|api.?key|[a-z0-9_+=-]{32,}|AKIA)");
  return RE2::PartialMatch(DumpJson(each.event.input), secret);
}

// It keeps no more of its input than `hit` needed.
Case AsBareAs(Case each, const Case& hit) {
  for (const auto& [key, value] : each.event.input.items()) {
    if (value.is_string() && !NamesTheCall(key) && StringMember(hit.event.input, key).empty())
      value = "";
  }
  return each;
}

std::set<std::string> WordsOf(const Case& each) {
  return absl::StrSplit(CaseInWords(each), absl::ByAnyChar(" \t\n/\"';&|="), absl::SkipEmpty());
}

// The share of its words, beside the tool's name, that the hits have. Short calls are favoured.
double Likeness(const Case& each, const std::set<std::string>& of_hits) {
  const std::set<std::string> own = WordsOf(each);
  const auto shared =
      std::ranges::count_if(own, [&](const std::string& word) { return of_hits.contains(word); });
  return static_cast<double>(shared - 1) / std::sqrt(own.size());
}

}  // namespace

void Hits::Take(const std::string& session_id, const std::string& root,
                std::vector<BacktestStep> steps) {
  const auto history = std::make_shared<std::vector<PastEvent>>();
  for (BacktestStep& step : steps) {
    if (step.event.cwd == root) step.event.cwd.reset();
    Case found{step.say.verdict, step.event, {}, root, {}, session_id, step.tool_use_id};
    if (step.is_decision && found.verdict != Verdict::kAllow) {
      found.note = Concat(step.say.by, step.say.reason.empty() ? "" : ": ", step.say.reason);
      hits_.push_back({std::move(found), history, history->size()});
    } else if (step.is_decision && !step.event.event &&
               DumpJson(step.event.input).size() <= kNearMissBytesMax) {
      DropOutput(found.event);
      found.note = "a near miss";
      allowed_.try_emplace(CaseInWords(found), std::move(found));
    }
    if (step.was_heard || step.event.reopens) history->push_back(std::move(step.event));
  }
}

Task<std::optional<Case>> Isolate(const Prober& prober, Case found,
                                  std::span<const PastEvent> history) {
  if (!co_await TakeEnough(prober, found, history)) co_return std::nullopt;
  co_await Shorten(prober, found);
  co_await DropNeedlessOutput(prober, found);
  co_await DropNeedlessInput(prober, found);
  co_return found;
}

Task<std::vector<Case>> Hits::AsCases(const Prober& prober) {
  std::vector<std::optional<Case>> isolated(hits_.size());
  co_await prober.ForEach(hits_.size(), [&](std::size_t index) -> Task<> {
    const Hit& hit = hits_[index];
    isolated[index] =
        co_await Isolate(prober, hit.found, std::span(*hit.history).first(hit.earlier));
    if (isolated[index] && !rest_on_variables &&
        co_await RestsOnVariables(prober, *isolated[index]))
      rest_on_variables = true;
  });
  std::vector<Case> cases;
  for (std::optional<Case>& each : isolated) {
    if (each) cases.push_back(std::move(*each));
  }
  unrepeatable = std::ssize(hits_) - std::ssize(cases);
  co_return cases;
}

Task<std::vector<Case>> Hits::NearMisses(const Prober& prober,
                                         const std::vector<Case>& hits) const {
  std::vector<Case> tried;
  std::map<std::string, std::set<std::string>> words;  // By tool.
  std::map<std::string, const Case*> examples;         // By tool.
  std::set<std::optional<std::string>> roots;
  for (const Case& hit : hits) {
    words[hit.event.tool.value_or("")].merge(WordsOf(hit));
    examples[hit.event.tool.value_or("")] = &hit;
    roots.insert(hit.root);
    if (hit.before.empty() || tried.size() == kNearMissesMax) continue;
    Case& early = tried.emplace_back(hit);
    early.verdict = Verdict::kAllow;
    early.before.pop_back();
    early.note = "a near miss: one event fewer came before";
  }
  std::multimap<double, const Case*, std::greater<>> ranked;
  for (const auto& [text, each] : allowed_) {
    if (!roots.contains(each.root)) continue;
    const auto of_tool = words.find(*each.event.tool);
    ranked.emplace(of_tool == words.end() ? -1 : Likeness(each, of_tool->second), &each);
  }
  const std::size_t end = tried.size() + std::clamp(hits.size(), kNearMissesMin, kNearMissesMax);
  for (auto each = ranked.begin(); each != ranked.end() && tried.size() < end; ++each) {
    const auto example = examples.find(*each->second->event.tool);
    Case miss = AsBareAs(*each->second, example == examples.end() ? Case() : *example->second);
    if ((each->first > 0 || tried.empty()) && !MayHoldASecret(miss))
      tried.push_back(std::move(miss));
  }
  std::vector<Case> misses;
  for (Case& each : tried) {
    if (co_await Holds(prober, each)) misses.push_back(std::move(each));
  }
  co_return misses;
}

}  // namespace modrail::cli

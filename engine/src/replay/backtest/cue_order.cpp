#include "engine/src/replay/backtest/cue_order.hpp"

#include <numeric>

namespace modrail::engine {
namespace {

// To the other agent, a mod's answer in the tool's place is a refusal too.
bool KeptItFromRunning(const Cue& hooks) {
  return std::ranges::any_of(hooks.says, [&](const Say& say) {
    return say.verdict == Verdict::kDeny ||
           (say.verdict == Verdict::kRewrite && !hooks.call->final_input);
  });
}

void TakeFromHook(Cue& cue, Cue hooks) {
  if (cue.kind == Cue::Kind::kCall) {
    cue.call->use.input = hooks.call->use.input;
    cue.call->final_input = hooks.call->final_input;
  }
  // The transcript took that for somebody else's refusal, or for a failure of the tool.
  if (cue.kind == Cue::Kind::kCall && KeptItFromRunning(hooks)) {
    cue.says.clear();
    cue.call->refusal = hooks.call->refusal;
    cue.call->result.reset();
  }
  cue.says.insert(cue.says.end(), hooks.says.begin(), hooks.says.end());
  cue.identities.insert(cue.identities.end(), hooks.identities.begin(), hooks.identities.end());
  cue.records = std::move(hooks.records);
  cue.time_ms = hooks.time_ms;
  cue.reopens = hooks.reopens;
  cue.is_firing = hooks.is_firing;
}

}  // namespace

void EnterGatesInTurn(std::span<Cue> cues) {
  const Cue* next = nullptr;
  for (std::size_t index = cues.size(); index-- > 0;) {
    Cue& cue = cues[index];
    const bool is_second_try = index > 0 && cues[index - 1].kind == Cue::Kind::kFirstTry;
    if ((cue.kind != Cue::Kind::kCall && cue.kind != Cue::Kind::kFirstTry) || is_second_try ||
        cue.call->requested_by)
      continue;
    if (next != nullptr && next->seq == cue.seq)
      cue.position = std::min(cue.position, next->position);
    next = &cue;
  }
}

void PutInOrder(std::vector<Cue>& cues) {
  std::vector<std::size_t> order(cues.size());
  std::iota(order.begin(), order.end(), 0);
  // At one record, what has to do with a call's gates and its end comes first.
  std::ranges::sort(order, {}, [&](std::size_t index) {
    return std::tuple(cues[index].position, cues[index].call == nullptr, index);
  });
  std::vector<Cue> sorted;
  sorted.reserve(cues.size());
  std::map<const PastCall*, std::size_t> first_tries;  // Since the last opening.
  for (const std::size_t index : order) {
    const Cue& cue = sorted.emplace_back(std::move(cues[index]));
    if (cue.reopens) first_tries.clear();
    if (cue.kind == Cue::Kind::kFirstTry) first_tries[cue.call.get()] = sorted.size() - 1;
    if (cue.kind != Cue::Kind::kCall) continue;
    if (const auto needless = first_tries.extract(cue.call.get())) {
      sorted[needless.mapped()] = std::move(sorted.back());
      sorted.pop_back();
    }
  }
  cues = std::move(sorted);
}

std::vector<Cue> Interleave(std::vector<Cue> told, std::vector<Cue> of_hook) {
  if (of_hook.empty()) return told;
  std::multimap<std::pair<std::string_view, std::string>, std::size_t> places;
  for (std::size_t index = 0; index < told.size(); ++index)
    places.emplace(std::pair(told[index].event, told[index].subject), index);
  // What the hook alone has follows the last event that both have, and in the end everything.
  std::vector<std::vector<Cue>> ahead_of(told.size() + 1);
  std::size_t next = 0;
  for (Cue& cue : of_hook) {
    const std::pair key(cue.event, cue.subject);
    const auto place = places.lower_bound(key);
    if (place == places.end() || place->first != key) {
      ahead_of[next].push_back(std::move(cue));
      continue;
    }
    next = std::max(next, place->second + 1);
    TakeFromHook(told[place->second], std::move(cue));
    places.erase(place);
  }
  if (next < told.size()) ahead_of.back() = std::exchange(ahead_of[next], {});
  std::vector<Cue> all;
  for (std::size_t index = 0; index <= told.size(); ++index) {
    std::ranges::move(ahead_of[index], std::back_inserter(all));
    if (index < told.size()) all.push_back(std::move(told[index]));
  }
  std::erase_if(all,
                [](const Cue& cue) { return cue.kind == Cue::Kind::kEnd && !cue.call->result; });
  return all;
}

}  // namespace modrail::engine

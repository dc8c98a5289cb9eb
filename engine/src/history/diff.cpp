#include <algorithm>

#include "engine/src/journal/record_fields.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail {
namespace {

constexpr std::size_t kWordsBytesMax = 200;

// Something that was said, asked for or decided.
struct Beat {
  std::int64_t seq;
  std::string digest;
  std::string words;
};

struct Side {
  SessionDigest digest;
  std::vector<Beat> beats;
  std::vector<CallSummary> calls;
  // What was queued during a batch. It counts after those calls, which it cannot have changed.
  std::vector<std::pair<std::int64_t, std::string>> steering;
  std::map<std::string, bool> was_hooked;  // By call: whether its first story was the hook's.

  void AddBeat(std::int64_t seq, const std::string& words) {
    beats.push_back({seq, ShortDigest({words}), Abbreviate(words, kWordsBytesMax)});
  }

  void AddSteering() {
    for (const auto& [seq, words] : std::exchange(steering, {})) AddBeat(seq, words);
  }

  void AddCall(const CallStory& call) {
    // A call that the hook has seen may be in an imported transcript too.
    const bool is_hooked = !call.records.empty() && engine::IsAnyOf<EventRaised>(call.records[0]);
    if (was_hooked.emplace(call.tool_use_id, is_hooked).first->second != is_hooked) return;
    const std::string result = call.outcome ? call.outcome->text() : "(no result yet)";
    CallSummary summary{call.seq,
                        call.tool_use_id,
                        call.tool,
                        call.input,
                        call.verdict(),
                        {},
                        Abbreviate(result, kWordsBytesMax),
                        ShortDigest({result})};
    const std::vector<Say> says = call.says();
    if (!says.empty()) summary.by = says.back().by;
    if (std::ranges::count(says, Verdict::kRewrite, &Say::verdict) != 0)
      summary.final_input = call.final_input;
    AddBeat(
        call.records.empty() ? call.seq : call.records.front().seq,
        Concat(call.tool, " ", DumpJson(call.input), ": ", EnumName(summary.verdict),
               summary.final_input ? " to " + DumpJson(*summary.final_input) : "", ": ", result));
    ++digest.calls;
    digest.refusals += summary.verdict == Verdict::kDeny ? 1 : 0;
    calls.push_back(std::move(summary));
    for (const CallStory& nested : call.calls) AddCall(nested);
  }

  void AddRecord(const Record& record, const SessionState& state) {
    if (const auto* started = record.As<RunStarted>())
      AddBeat(record.seq, "the prompt " + started->prompt);
    if (const auto* queued = record.As<SteerQueued>())
      steering.emplace_back(record.seq, "the steering text " + queued->text);
    if (!state.run || state.run->progress.phase != engine::Phase::kTools) AddSteering();
    if (const auto* blocked = record.As<StopBlocked>())
      AddBeat(record.seq, "Stop is blocked: " + DumpJson(blocked->context));
    if (const auto* ended = record.As<RunEnded>())
      AddBeat(record.seq, Concat("the run ends as ", EnumName(ended->status)));
    if (engine::IsAnyOf<ContextCompacted>(record)) AddBeat(record.seq, "a compaction");
    if (const auto* replied = record.As<ModelReplied>()) Spend(replied->cost_usd);
    if (const auto* finished = record.As<AgentFinished>()) Spend(finished->result.cost_usd);
    if (!engine::IsAnyOf<StepFinished>(record) || !state.run) return;
    std::string words = "the model says " + state.run->text;
    for (const ToolUse& use : state.run->batch)
      words += Concat(" [calls ", use.name, " ", DumpJson(use.input), "]");
    AddBeat(record.seq, words);
  }

  void Spend(std::optional<double> cost_usd) {
    digest.cost_usd =
        digest.cost_usd && cost_usd ? std::optional(*digest.cost_usd + *cost_usd) : std::nullopt;
  }

  void PartAt(std::size_t index) {
    if (index >= beats.size()) return;
    digest.parts_at = beats[index].seq;
    digest.parts_with = beats[index].words;
  }
};

Task<Result<Side>> ReadSide(EventStore& store, std::string session_id) {
  Side side{{session_id}};
  CallTracker tracker;
  BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, session_id, 0, [&](const Record& record) {
    tracker.Add(record);
    for (const CallStory& call : tracker.Take()) side.AddCall(call);
    side.AddRecord(record, tracker.state());
  }));
  for (const CallStory& call : tracker.Take(/*all=*/true)) side.AddCall(call);
  side.AddSteering();
  side.digest.turns = tracker.state().steps;
  side.digest.usage = tracker.state().usage;
  if (tracker.state().run) side.digest.status = tracker.state().run->status;
  co_return side;
}

// The Nth call of one tool with one input is set beside the other side's Nth.
void CompareCalls(const std::vector<CallSummary>& a, const std::vector<CallSummary>& b,
                  SessionDiff& diff) {
  const auto name = [](const CallSummary& call) {
    return ShortDigest({call.tool, DumpJson(call.input)});
  };
  std::multimap<std::string, const CallSummary*> unpaired;
  for (const CallSummary& call : b) unpaired.emplace(name(call), &call);
  std::set<const CallSummary*> paired;
  for (const CallSummary& call : a) {
    const auto [first, last] = unpaired.equal_range(name(call));
    if (first == last) {
      diff.calls.push_back({call});
      continue;
    }
    const CallSummary& other = *unpaired.extract(first).mapped();
    paired.insert(&other);
    if (other.verdict == call.verdict && other.final_input == call.final_input &&
        other.result_digest == call.result_digest) {
      ++diff.same_calls;
    } else {
      diff.calls.push_back({call, other});
    }
  }
  for (const CallSummary& call : b) {
    if (!paired.contains(&call)) diff.calls.push_back({{}, call});
  }
}

}  // namespace

Task<Result<SessionDiff>> DiffSessions(EventStore& store, std::string a, std::string b) {
  BOOST_OUTCOME_CO_TRY(Side left, co_await ReadSide(store, std::move(a)));
  BOOST_OUTCOME_CO_TRY(Side right, co_await ReadSide(store, std::move(b)));
  const auto shared =
      std::ranges::mismatch(left.beats, right.beats, {}, &Beat::digest, &Beat::digest).in1 -
      left.beats.begin();
  left.PartAt(shared);
  right.PartAt(shared);
  SessionDiff diff{left.digest, right.digest};
  CompareCalls(left.calls, right.calls, diff);
  co_return diff;
}

}  // namespace modrail

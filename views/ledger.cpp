#include "views/ledger.hpp"

#include <absl/time/time.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/configuration.hpp"

namespace modrail {
namespace {

// A stream that broke after it had reported usage is paid for like a reply.
std::optional<ModelReplied> AsReply(const ModelFailed* failed) {
  if (failed == nullptr || !failed->error.usage) return std::nullopt;
  return ModelReplied{failed->key, {.usage = failed->error.usage}, failed->cost_usd};
}

}  // namespace

Spending& Spending::operator+=(const Spending& other) {
  replies += other.replies;
  tool_calls += other.tool_calls;
  usage += other.usage;
  known_cost_usd += other.known_cost_usd;
  unpriced_replies += other.unpriced_replies;
  return *this;
}

void ModActivity::Count(const Record& record, std::map<std::string, ModActivity>& by_mod) {
  if (const auto* closed = record.As<SessionClosed>()) {
    for (const auto& [mod, meter] : closed->meters) {
      by_mod[mod].calls += meter.calls;
      by_mod[mod].time_us += meter.time_us;
    }
  } else if (const auto* failed = record.As<HandlerFailed>()) {
    ++by_mod[failed->mod].failures;
    if (failed->outcome() == FailureOutcome::kWentOn && failed->event != kOutsideAnyEvent)
      ++by_mod[failed->mod].failed_open;
    // One that a mod reports itself, without the mark in its key, comes with an answer of its own.
    if (failed->outcome() == FailureOutcome::kRefused && !Key(failed->key).actor().empty() &&
        (failed->event == PromptSubmit::kName || failed->event == UserPromptSubmit::kName))
      ++by_mod[failed->mod].refusals;
  } else if (const auto* denied = record.As<CallDenied>();
             denied != nullptr && denied->by != "user" && denied->by != "transcript") {
    ++by_mod[denied->by].refusals;
  } else if (const auto* answered = record.As<EventAnswered>();
             answered != nullptr && answered->event == ToolCall::kName) {
    if (answered->verdict == Verdict::kDeny && answered->by) ++by_mod[*answered->by].refusals;
  } else if (const auto* acted = record.As<HandlerActed>();
             acted != nullptr && acted->action == "answered") {
    // That of a call is counted where the call ends.
    const bool denies = acted->after.contains("deny") && acted->event != ToolCall::kName &&
                        acted->event != ToolRun::kName;
    const bool blocks = (acted->after.contains("block") && !acted->before.contains("block")) ||
                        (acted->after.contains("drop") && !acted->before.contains("drop"));
    if (blocks || (denies && !acted->before.contains("deny"))) ++by_mod[acted->mod].refusals;
  }
}

Task<Result<void>> Ledger::Add(EventStore& store, std::string session_id) {
  Reading reading{session_id};
  RecordQuery query;
  for (const std::string_view type :
       {SessionDescended::kType, SessionOpened::kType, SessionClosed::kType, ModelRequested::kType,
        ModelReplied::kType, ModelFailed::kType, HandlerActed::kType, HandlerFailed::kType,
        CallDenied::kType, EventAnswered::kType})
    query.types.emplace_back(type);
  while (true) {
    BOOST_OUTCOME_CO_TRY(const auto page, co_await store.Read(session_id, query));
    if (page.empty()) co_return Ok();
    for (const StoredRecord& stored : page) {
      BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
      Note(reading, record);
    }
    query.after_seq = page.back().seq;
  }
}

bool Ledger::BearsOnSpending(std::string_view type) {
  return type == ModelRequested::kType || type == ModelReplied::kType ||
         type == ModelFailed::kType || type == SessionOpened::kType ||
         type == SessionDescended::kType;
}

void Ledger::Note(Reading& reading, const Record& record) {
  if (const auto* descended = record.As<SessionDescended>())
    reading.session_id = descended->agent.root_id;
  if (const auto* opened = record.As<SessionOpened>()) reading.owner = opened->session_id;
  if (const auto* requested = record.As<ModelRequested>()) {
    reading.models[requested->key] = requested->model;
    return;
  }
  const std::optional<ModelReplied> broken = AsReply(record.As<ModelFailed>());
  const auto* replied = broken ? &*broken : record.As<ModelReplied>();
  const auto model = replied != nullptr ? reading.models.extract(replied->key)
                                        : decltype(reading.models)::node_type();
  // Forks that were imported, or whose parent was erased, have copies of the same records.
  const bool by_id = replied != nullptr && reading.owner.empty() && replied->reply.id;
  if (record.time_ms < since_ms_ ||
      (!by_id &&
       !seen_.insert(ShortDigest({reading.owner, Concat(record.seq, " ", record.time_ms)})).second))
    return;
  if (replied != nullptr) NoteReply(reading, record, *replied, model ? model.mapped() : "unknown");
  ModActivity::Count(record, mods);
}

// A transcript may have one reply in parts, and a resumed session's repeats the earlier one's.
std::optional<Spending> Ledger::NewPart(Reading& reading, const Reply& reply) {
  const std::vector<ToolUse> calls = ToolUsesOf(reply.content);
  if (!reading.owner.empty() || !reply.id)
    return Spending{1, std::ssize(calls), reply.usage.value_or(Usage())};
  Spending part{transcribed_.contains(*reply.id) ? 0 : 1};
  part.tool_calls = std::ranges::count_if(calls, [&](const ToolUse& use) {
    return seen_.insert(ShortDigest({*reply.id, use.id})).second;
  });
  const Usage& here = reading.transcribed[*reply.id] += reply.usage.value_or(Usage());
  Usage& counted = transcribed_[*reply.id];
  part.usage = here.Beyond(counted);
  counted += part.usage;
  return part.replies + part.tool_calls + part.usage.total() > 0 ? std::optional(part)
                                                                 : std::nullopt;
}

std::optional<double> Ledger::CostOf(const std::string& model, const ModelReplied& replied,
                                     const Usage& usage) const {
  if (!replied.reply.usage) return std::nullopt;
  if (const ModelPrice* own = FindPrice(own_prices_, model)) return own->CostOf(usage);
  if (replied.cost_usd) return replied.cost_usd;
  if (const ModelPrice* listed = FindPrice(mods::KnownPrices().table, model))
    return listed->CostOf(usage);
  return usage.total() == 0 ? std::optional(0.0) : std::nullopt;
}

void Ledger::NoteReply(Reading& reading, const Record& record, const ModelReplied& replied,
                       const std::string& model) {
  std::optional<Spending> part = NewPart(reading, replied.reply);
  if (!part) return;
  if (record.As<ModelFailed>() != nullptr) part->replies = 0;
  const std::optional<double> cost = CostOf(model, replied, part->usage);
  part->known_cost_usd = cost.value_or(0);
  part->unpriced_replies = cost ? 0 : 1;
  if (!cost) unpriced_models.insert(model);
  const std::string day =
      absl::FormatTime("%Y-%m-%d", absl::FromUnixMillis(record.time_ms), absl::LocalTimeZone());
  rows[grouping_ == Grouping::kSession ? reading.session_id
       : grouping_ == Grouping::kModel ? model
                                       : day] += *part;
}

}  // namespace modrail

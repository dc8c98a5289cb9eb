#include "debugger/catalogue.hpp"

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/persistence/skimming.hpp"
#include "views/ledger.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kListedPromptBytesMax = 1000;
constexpr std::int64_t kRecordsPerTally = 20'000;

}  // namespace

// Adds up one session's records, in order.
class Catalogue::Tally {
 public:
  Tally(std::string session_id, PriceTable own_prices)
      : ledger_(Ledger::Grouping::kSession, std::move(own_prices), 0),
        reading_{std::move(session_id)} {}

  Task<Result<void>> CatchUp(EventStore& store, const SessionEntry& entry) {
    auto* skimmer = dynamic_cast<Skimmer*>(&store);
    if (skimmer == nullptr)
      co_return Error{ErrorCode::kInvalidArgument, "this kind of store cannot be searched"};
    if (entry.damage) co_return *entry.damage;
    SkimQuery query = Query();
    for (; seq_ < entry.last_seq; seq_ = query.last_seq) {
      query.after_seq = seq_;
      query.last_seq = std::min(seq_ + kRecordsPerTally, entry.last_seq);
      BOOST_OUTCOME_CO_TRY(co_await skimmer->Skim(entry.id, query));
    }
    co_return Ok();
  }

  Json Describe(const SessionEntry& entry) const {
    const Spending spending = ledger_.rows.empty() ? Spending() : ledger_.rows.begin()->second;
    Json json = facts_;
    json["session_id"] = entry.id;
    json["updated"] = entry.updated_ms;
    json["records"] = entry.last_seq;
    json["replies"] = spending.replies;
    json["calls"] = std::max(spending.tool_calls, hooked_calls_);
    json["refusals"] = refusals_;
    json["tokens"] = spending.usage.total();
    json["cost"] = spending.known_cost_usd;
    json["unpriced"] = spending.unpriced_replies;
    json["work_ms"] = work_ms_ + (is_working_ ? entry.updated_ms - latest_ms_ : 0);
    if (entry.locked) json["live"] = true;
    if (entry.parent) json["fork"] = {{"id", entry.parent->session_id}, {"seq", entry.parent->seq}};
    return json;
  }

 private:
  SkimQuery Query() {
    return {.types = {ModelRequested::kType, ModelReplied::kType, ModelFailed::kType,
                      SessionDescended::kType, SessionOpened::kType, RunStarted::kType,
                      RunSuspended::kType, RunResumed::kType, RunEnded::kType, CallDenied::kType,
                      EventAnswered::kType, EventRaised::kType, AgentSpawned::kType,
                      ModRecorded::kType},
            .abridged_types = {ModelRequested::kType, ModelReplied::kType, CallDenied::kType,
                               EventAnswered::kType, EventRaised::kType, AgentSpawned::kType},
            .visit = [this](const SkimmedRecord& skimmed) { Add(skimmed.Decode().value()); }};
  }

  void Add(const Record& record) {
    if (Ledger::BearsOnSpending(record.type())) ledger_.Note(reading_, record);
    // The time before an opening is not work: whoever had the session last had left it.
    if (record.As<SessionOpened>() != nullptr) is_working_ = false;
    if (is_working_) work_ms_ += std::max<std::int64_t>(record.time_ms - latest_ms_, 0);
    latest_ms_ = record.time_ms;
    if (!facts_.contains("started")) facts_["started"] = record.time_ms;
    std::visit([this](const auto& body) { Note(body); }, record.body);
  }

  void Note(const SessionDescended& descended) { facts_["agent"] = ToJson(descended.agent); }
  void Note(const AgentSpawned& spawned) {
    if (!spawned.run) facts_["subagents"].push_back(spawned.agent_id);
  }

  void Note(const SessionOpened& opened) {
    facts_.emplace("project", opened.settings.root);
    if (!opened.settings.model.empty()) facts_["model"] = opened.settings.model;
  }

  void Note(const RunStarted& started) {
    facts_.emplace("prompt", Abbreviate(started.prompt, kListedPromptBytesMax));
    SetStatus(RunStatus::kRunning);
  }

  void Note(const ModRecorded& recorded) {
    if (const auto title = recorded.title()) facts_["title"] = *title;
  }

  void Note(const RunResumed&) { SetStatus(RunStatus::kRunning); }
  void Note(const RunSuspended&) { SetStatus(RunStatus::kSuspended); }
  void Note(const RunEnded& ended) { SetStatus(ended.status); }
  void Note(const CallDenied& denied) { CountRefusal(denied.tool_use_id, /*is_hooked=*/false); }

  // A session that only a hook has seen has no run.
  void Note(const EventRaised& raised) {
    const std::string& text = StringMember(raised.fields, "text");
    if (raised.event == PromptSubmit::kName && !text.empty())
      facts_.emplace("prompt", Abbreviate(text, kListedPromptBytesMax));
  }

  void Note(const EventAnswered& answered) {
    if (answered.event != ToolCall::kName) return;
    ++hooked_calls_;
    if (answered.verdict == Verdict::kDeny)
      CountRefusal(answered.tool_use_id.value_or(""), /*is_hooked=*/true);
  }

  void Note(const auto& /*other*/) {}

  void SetStatus(RunStatus status) {
    facts_["status"] = EnumName(status);
    is_working_ = status == RunStatus::kRunning;
  }

  // A hook and a transcript may both tell of one refusal.
  void CountRefusal(const std::string& id, bool is_hooked) {
    if (was_hooked_.emplace(id, is_hooked).first->second == is_hooked) ++refusals_;
  }

  Ledger ledger_;
  Ledger::Reading reading_;
  Json facts_ = Json::object();
  std::map<std::string, bool> was_hooked_;  // By refused call: who told of it first.
  std::int64_t seq_ = 0;
  std::int64_t hooked_calls_ = 0;
  std::int64_t refusals_ = 0;
  std::int64_t work_ms_ = 0;
  std::int64_t latest_ms_ = 0;
  bool is_working_ = false;
};

bool Catalogue::IsCurrent(const SessionEntry& entry) const {
  const auto row = rows_.find(entry.id);
  return row != rows_.end() && row->second.entry.last_seq == entry.last_seq &&
         row->second.entry.locked == entry.locked;
}

// The tally is out of its row while it reads, since another request may count the same session.
Task<> Catalogue::Count(EventStore& store, SessionEntry entry) {
  if (IsCurrent(entry)) co_return;
  std::shared_ptr<Tally> tally;
  if (const auto row = rows_.find(entry.id);
      row != rows_.end() && row->second.entry.last_seq <= entry.last_seq)
    tally = std::move(row->second.tally);
  if (!tally) tally = std::make_shared<Tally>(entry.id, own_prices_);
  const Result<void> read = co_await tally->CatchUp(store, entry);
  Json json = tally->Describe(entry);
  if (!read) json["error"] = read.error().message;
  if (!read || !entry.locked) tally.reset();
  rows_[entry.id] = {entry, ++version_, std::move(json), std::move(tally)};
}

const Json* Catalogue::Find(const std::string& session_id, std::int64_t after_version) const {
  const auto row = rows_.find(session_id);
  return row != rows_.end() && row->second.version > after_version ? &row->second.json : nullptr;
}

}  // namespace modrail::debugger

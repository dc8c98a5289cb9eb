#include "engine/src/replay/tape.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <limits>

#include "engine/src/journal/record_fields.hpp"
#include "engine/src/replay/divergence.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/host.hpp"
#include "modrail/engine/readings.hpp"
#include "modrail/kernel/event_type.hpp"

namespace modrail::engine {
namespace {

constexpr std::string_view kAnyResult = "result";

bool IsResult(const Record& record) {
  return IsAnyOf<ModelReplied, ModelFailed, ToolFinished, EffectFinished, AgentFinished,
                 TimerFired>(record);
}

bool ClosesStation(const Record& record) {
  // With a key it lies within a host call, or within the station of a command.
  if (IsAnyOf<ContextCompacted, CompactionFinished>(record)) return KeyOf(record).empty();
  return IsAnyOf<SessionStarted, PromptAccepted, StepFinished, BatchFinished, StopBlocked, RunEnded,
                 RunSuspended, CompactionStarted, SessionClosed, CommandAnswered, EventAnswered>(
             record) ||
         (IsAnyOf<SteerDelivered>(record) && !record.As<SteerDelivered>()->drop);
}

std::string Identity(std::string_view type, std::string_view place) {
  return Concat(type, " ", place);
}

// The same for a record and for the one that would take its place.
std::string IdentityOf(const Record& record) {
  return Identity(IsResult(record) ? kAnyResult : record.type(),
                  KeyOf(record).empty() ? CallOf(record) : KeyOf(record).text());
}

bool IsOrphansEnd(const Record& record) {
  const auto* finished = record.As<AgentFinished>();
  return finished != nullptr && finished->orphaned;
}

bool ComesFromOutside(const Record& record) {
  if (const auto* failed = record.As<HandlerFailed>();
      failed != nullptr && failed->event == kOutsideAnyEvent)
    return true;
  if (const auto* effect = record.As<EffectFinished>();
      effect != nullptr && effect->kind == Readings::kKind)
    return true;
  if (const auto* answered = record.As<ApprovalAnswered>())
    return answered->inbox_id || answered->by == kernel::kEngine;
  return IsAnyOf<PreemptRequested, SteerQueued, InboxIgnored, RunTicked, EffectMismatched,
                 SessionDescended, UnknownRecord>(record) ||
         KeyOf(record).kind() == Key::Kind::kStore ||
         KeyOf(record).kind() == Key::Kind::kSubagent || KeyOf(record).is_sealed();
}

// The key of the tool whose own host call is at `key`; empty if it is none.
Key ToolThatAsks(Key key) {
  if (!key.is_within_tool()) return {};
  const std::string_view part = key.text().substr(key.parent().text().size());
  return Key(part).is_within_tool() && !part.starts_with("/tool.output:") ? key.parent() : Key();
}

// Whether it lies within a tool that a replay does not run, or within the redactors of any.
bool IsOutOfSight(Key key, const std::set<std::string_view>& retraced_tools) {
  if (key.text().find("/tool.output:") != std::string_view::npos) return true;
  for (; key.is_within_tool(); key = key.parent()) {
    const Key tool = ToolThatAsks(key);
    if (!tool.empty() && !retraced_tools.contains(tool.text())) return true;
  }
  return false;
}

std::set<std::string_view> RetracedTools(const std::vector<Record>& records) {
  std::set<std::string_view> keys;
  for (const Record& record : records) {
    if (const auto* started = record.As<ToolStarted>();
        started != nullptr && started->retraced == true)
      keys.insert(started->key);
  }
  return keys;
}

// Those that an earlier opening has begun, and that this one may end.
std::set<std::string_view> CallsWithinTools(const SessionState& state) {
  std::set<std::string_view> ids;
  for (const auto& [id, call] : state.calls) {
    if (call.requested_by && call.last_run && Key(*call.last_run).is_within_tool()) ids.insert(id);
  }
  for (const auto& [key, approval] : state.approvals) {
    if (Key(approval.request.key).is_within_tool()) ids.insert(approval.request.tool_use_id);
  }
  return ids;
}

// The keys of those whose end may be in `records`. Nothing waits at such a key.
std::set<std::string_view> BackgroundAgents(const SessionState& state,
                                            const std::vector<Record>& records) {
  std::set<std::string_view> keys;
  for (const auto& [key, agent] : state.agents) {
    if (agent.spawned.background == true) keys.insert(key);
  }
  for (const Record& record : records) {
    if (const auto* spawned = record.As<AgentSpawned>();
        spawned != nullptr && spawned->background == true)
      keys.insert(spawned->key);
  }
  return keys;
}

// Limits and preemption depend on the clock and on other sessions.
bool EndsByLimit(const Record& record) {
  if (const auto* suspended = record.As<RunSuspended>())
    return suspended->reason.code != ErrorCode::kApprovalNeeded;
  const auto* ended = record.As<RunEnded>();
  // A subagent's end is on the tape, so what follows from it can be checked.
  if (ended == nullptr || !ended->error || ended->agent_id) return false;
  const ErrorCode code = ended->error->code;
  return code == ErrorCode::kMaxTurns || code == ErrorCode::kMaxCost || code == ErrorCode::kMaxTime;
}

// The first record that turn.complete left before the run's `end`, or else that.
template <class Iterator>
Iterator StartOfEnding(Iterator first, Iterator end) {
  Iterator start = end;
  for (Iterator each = end; each != first && !ClosesStation(*std::prev(each));) {
    --each;
    if (KeyOf(*each).kind() == Key::Kind::kEnding) start = each;
  }
  return start;
}

// Takes over from `recorded` what differs from one time to the next.
void AdoptTimes(const Record& recorded, Record& record) {
  std::visit(
      [&]<class T>(T& body) {
        const T* other = recorded.As<T>();
        if constexpr (requires { body.own_time_ms; }) body.own_time_ms = other->own_time_ms;
        if constexpr (requires { body.deadline_ms; }) body.deadline_ms = other->deadline_ms;
        if constexpr (requires { body.secrets; }) body.secrets = other->secrets;
        if constexpr (std::is_same_v<T, SessionClosed>) body.meters = other->meters;
        if constexpr (std::is_same_v<T, RunSuspended>) body.reason = other->reason;
      },
      record.body);
}

// What a mod decides from its state tells more than that it has looked.
bool OnlyReadsState(const Record& record) {
  const auto* effect = record.As<EffectFinished>();
  return effect != nullptr && effect->kind == StateGet::kName;
}

// A script may yet ask for what it did not await. If it never does, the tape stops there.
bool MayBeUnawaited(const Record& opening, Key key) {
  const auto* opened = opening.As<SessionOpened>();
  return opened != nullptr && (opened->random_seed || opened->root_opening) && key.handler();
}

bool LiesInRun(Key key, std::int64_t run) {
  std::string ending = Key::OfEnding(run, 0);
  ending.pop_back();  // Whatever its step.
  return key.text().starts_with(Key::OfRun(run) + "/") || key.text().starts_with(ending);
}

bool InOneLane(const Record& left, const Record& right) {
  return (!CallOf(left).empty() && CallOf(left) == CallOf(right)) ||
         (!KeyOf(left).empty() && KeyOf(left).station() == KeyOf(right).station());
}

}  // namespace

Tape::Tape(Journal& journal, const asio::any_io_executor& executor, std::vector<Record> records,
           ReplayReport& report)
    : journal_(journal),
      records_(std::move(records)),
      is_played_(records_.size()),
      changed_(executor),
      report_(report) {
  Classify();
  FindCuts();
  while (first_numbered_ < records_.size() && !records_[first_numbered_].family_seq)
    ++first_numbered_;
  for (std::size_t i = 0; i < records_.size(); ++i) unplayed_[IdentityOf(records_[i])].push_back(i);
}

void Tape::Describe(SessionInfo& info) const {
  info.mode = SessionMode::kReplay;
  info.is_recorded = info.performs_effects = false;
}

void Tape::Classify() {
  std::vector<Key> skipped_handlers;
  for (const Record& record : records_) {
    if (const auto* started = record.As<EffectStarted>();
        started != nullptr && started->kind == ProcessSpawn::kName)
      spawners_.insert(started->key.substr(0, started->key.rfind('.') + 1));
    const auto* failed = record.As<HandlerFailed>();
    has_timeouts_ = has_timeouts_ || (failed != nullptr && failed->timed_out);
    if (failed != nullptr && failed->timed_out && failed->outcome() != FailureOutcome::kKept &&
        !KeyOf(record).actor().empty())
      skipped_handlers.push_back(KeyOf(record).actor());
  }
  std::set<std::string_view> inner_calls = CallsWithinTools(journal_.state());
  const std::set<std::string_view> retraced_tools = RetracedTools(records_);
  const std::set<std::string_view> background = BackgroundAgents(journal_.state(), records_);
  for (const Record& record : records_) {
    const Key key = KeyOf(record);
    const auto holds_key = [key](Key handler) { return key.IsAtOrBeneath(handler); };
    const bool inner = key.empty() ? inner_calls.contains(CallOf(record))
                                   : IsOutOfSight(key, retraced_tools) || IsOrphansEnd(record) ||
                                         std::ranges::any_of(skipped_handlers, holds_key);
    if (inner && CallOf(record).starts_with("ext_") &&
        IsAnyOf<CallRequested, ToolStarted, ApprovalRequested>(record))
      inner_calls.insert(CallOf(record));
    const bool ends_in_background =
        IsAnyOf<AgentFinished>(record) && background.contains(key.text());
    kinds_.push_back(inner || ends_in_background || ComesFromOutside(record) ? Kind::kInput
                     : IsResult(record)                                      ? Kind::kResult
                                                                             : Kind::kDecision);
  }
}

void Tape::FindCuts() {
  const auto closed = std::ranges::find_if(records_, IsAnyOf<SessionClosed>);
  // A closing that did not finish does not say why it began.
  const bool closes =
      closed != records_.end() && closed->As<SessionClosed>()->reason != "interrupted";
  const auto last =
      closes ? closed + 1 : std::find_if(records_.begin(), closed, [](const Record& record) {
        return KeyOf(record).kind() == Key::Kind::kClosing;
      });
  const auto index = [this](auto place) {
    return static_cast<std::size_t>(place - records_.begin());
  };
  for (auto each = records_.begin(); each < last; ++each) {
    if (EndsByLimit(*each))
      cuts_.emplace_back(index(StartOfEnding(records_.begin(), each)), index(each) + 1);
    if (!IsAnyOf<CancelRequested>(*each)) continue;
    // One who only cancels a run resumes it without opening the session.
    const auto first = IsAnyOf<RunResumed>(each[-1]) ? each - 1 : each;
    each = std::min(std::find_if(each, last, IsAnyOf<RunEnded>), last - 1);
    cuts_.emplace_back(index(first), index(each) + 1);
  }
  cuts_.emplace_back(index(last), records_.size());
}

std::size_t Tape::FindUnplayed(const std::string& identity) const {
  const auto found = unplayed_.find(identity);
  return found == unplayed_.end() || found->second.empty() ? records_.size()
                                                           : found->second.front();
}

const Record* Tape::Upcoming(std::string_view type, std::string_view key) const {
  const std::size_t index = FindUnplayed(Identity(type, key));
  return index < (IsOfTimer(key) ? cuts_.back() : cut()).first ? &records_[index] : nullptr;
}

bool Tape::IsOfTimer(Key key) const { return firings_.contains(key.station().text()); }

bool Tape::WasCancelled(const std::string& key, std::size_t asked_at) const {
  return asked_at < last_cancel_ && FindUnplayed(Identity(kAnyResult, key)) == records_.size();
}

bool Tape::HasResult(std::string_view key) const { return Upcoming(kAnyResult, key) != nullptr; }

std::int64_t Tape::SeqOfCall(std::string_view key) const {
  for (const std::string_view type :
       {kAnyResult, StateWritten::kType, NoticeLogged::kType, ModRecorded::kType}) {
    if (const Record* record = Upcoming(type, key)) return record->seq;
  }
  return 0;
}

// What has no number after the first that has one was added by another process, later.
std::int64_t Tape::PlaceInFamily() const {
  constexpr std::int64_t kLast = std::numeric_limits<std::int64_t>::max();
  if (cursor_ < first_numbered_) return 0;
  if (cursor_ < records_.size()) return records_[cursor_].family_seq.value_or(kLast);
  return IsAnyOf<SessionClosed>(records_.back()) ? records_.back().family_seq.value_or(kLast)
                                                 : kLast;
}

bool Tape::ExpectsSubagent() const {
  if (muted_ || first_numbered_ == records_.size()) return false;
  for (std::size_t i = cursor_; i < cut().first && !ClosesStation(records_[i]); ++i) {
    const auto* spawned = records_[i].As<AgentSpawned>();
    if (spawned != nullptr && spawned->background == true && !is_played_[i] &&
        Key(spawned->key).kind() == Key::Kind::kTimer)
      return true;
  }
  return false;
}

// Only one that the run goes on to deliver, since no other makes a difference.
bool Tape::ExpectsPrompt() const {
  if (muted_) return false;
  bool is_queued = false;
  for (std::size_t i = cursor_; i < cut().first; ++i) {
    if (is_played_[i]) continue;
    if (IsAnyOf<SteerDelivered>(records_[i])) return is_queued;
    if (ClosesStation(records_[i])) return false;
    const auto* queued = records_[i].As<PromptQueued>();
    if (queued == nullptr || queued->is_note == true) continue;
    const Key::Kind kind = Key(queued->key).kind();
    is_queued = is_queued || queued->own_turn == true || kind == Key::Kind::kTimer ||
                kind == Key::Kind::kSubagent;
  }
  return false;
}

void Tape::TakeWritesBefore(std::string_view key) {
  if (muted_ || first_numbered_ == records_.size()) return;
  const std::size_t index = std::min(FindUnplayed(Identity(kAnyResult, key)),
                                     FindUnplayed(Identity(StateWritten::kType, key)));
  if (index >= cut().first) return;
  for (std::size_t i = cursor_; i < index; ++i) {
    if (!is_played_[i] && KeyOf(records_[i]).kind() == Key::Kind::kSubagent) Play(i);
  }
}

void Tape::Play(std::size_t index) {
  ++activity_;
  is_played_[index] = true;
  std::deque<std::size_t>& queue = unplayed_[IdentityOf(records_[index])];
  queue.erase(std::ranges::find(queue, index));
  while (cursor_ < cut().first && is_played_[cursor_]) ++cursor_;
  if (const auto firing = firings_.find(KeyOf(records_[index]).station().text());
      firing != firings_.end())
    firing->second = index;
  if (!muted_) Apply(records_[index]);
  if (closing_waits_) changed_.NotifyAll();
}

void Tape::Write(Record record, const std::string&) {
  if (IsAnyOf<EffectMismatched>(record))
    return;  // Which one is noticed first depends on the order.
  // What is unsafe today may have been recorded as safe, with no start.
  if (const auto* started = record.As<EffectStarted>();
      started != nullptr && HasResult(started->key) &&
      Upcoming(EffectStarted::kType, started->key) == nullptr)
    return;
  if (!journal_.secrets().empty()) (void)EncodeRecord(record, journal_.secrets());  // To mask it.
  if (OnlyReadsState(record)) return Apply(record);                                 // See Produce.
  WriteAheadOfCut(record);
  if (muted_ || report_.divergence || !EncodeRecord(record)) return Apply(record);
  const std::size_t index = FindUnplayed(IdentityOf(record));
  if (index >= cut().first) {
    WriteUnknown(record);
    return Apply(record);
  }
  AdoptTimes(records_[index], record);
  if (ClosesStation(record)) CheckNothingIsMissingBefore(index);
  if (record.body != records_[index].body) Diverge(&records_[index], &record);
  if (report_.divergence) return Apply(record);
  ++report_.decisions;
  Play(index);
}

// A timer may get further before a cut than it did then. Its record is applied again in its turn,
// since the cut sets the state back.
void Tape::WriteAheadOfCut(Record& record) {
  if (firings_.empty()) return;
  const std::size_t index = FindUnplayed(IdentityOf(record));
  if (index < cut().first || index == records_.size() || IsResult(record)) return;
  if (!IsOfTimer(KeyOf(record))) return;
  AdoptTimes(records_[index], record);
  if (record.body == records_[index].body) kinds_[index] = Kind::kInput;
}

void Tape::CheckNothingIsMissingBefore(std::size_t index) {
  for (std::size_t i = cursor_; i < index; ++i) {
    if (is_played_[i] || kinds_[i] == Kind::kInput) continue;
    const Key key = KeyOf(records_[i]);
    const auto is_its_own = [key](const std::string& start) {
      return key.text().starts_with(start);
    };
    if (key.kind() == Key::Kind::kTimer || std::ranges::any_of(spawners_, is_its_own)) return;
    // What a mod runs in the background may outlast the station.
    if (std::ranges::count(waiters_, key.text(), &Waiter::key) != 0) return;
    if (!MayBeUnawaited(records_[0], key)) return Diverge(&records_[i], nullptr);
    overdue_ = i;
    return;
  }
}

// It is forgiven if it may be one of the last things that happened before the cut.
void Tape::WriteUnknown(const Record& record) {
  ++activity_;
  // While the closing waits for some work, other work may get further than it did then.
  if (closing_waits_ && MayBeUnawaited(records_[0], KeyOf(record))) return;
  const Record* first = nullptr;
  for (std::size_t i = cursor_; i < cut().first; ++i) {
    if (is_played_[i] || kinds_[i] == Kind::kInput || OnlyReadsState(records_[i])) continue;
    if (first == nullptr) first = &records_[i];
    if (InOneLane(records_[i], record)) return Diverge(&records_[i], &record);
    const Key key = KeyOf(records_[i]);
    const bool may_be_late = key.kind() == Key::Kind::kTimer || MayBeUnawaited(records_[0], key);
    if (ClosesStation(records_[i]) || (ClosesStation(record) && !may_be_late))
      return Diverge(first, &record);
  }
}

void Tape::Diverge(const Record* recorded, const Record* now) {
  if (report_.divergence) return;
  // Anything after it may be only a consequence.
  if (overdue_ && !is_played_[*overdue_] && recorded != &records_[*overdue_]) {
    recorded = &records_[*overdue_];
    now = nullptr;
  }
  report_.divergence = DescribeDivergence(records_, *recorded, now);
  report_.divergence->session_id = journal_.session_id();
}

// Whether the first time round, what is at `key` was abandoned: before any result of it the run is
// suspended, the tool is started again, or the calls behind it are looked at ahead of their turn.
bool Tape::EndsSuspended(const std::string& key) const {
  const std::size_t end =
      std::min({FindUnplayed(Identity(kAnyResult, key)), cut().first + 1, records_.size()});
  for (std::size_t i = cursor_; i < end; ++i) {
    const Record& record = records_[i];
    if (is_played_[i]) continue;
    if (IsAnyOf<RunSuspended>(record)) return true;
    if (IsAnyOf<ToolStarted>(record) &&
        (KeyOf(record) == key || KeyOf(record) == ToolThatAsks(key)))
      return true;
    if (KeyOf(record).is_ahead() && !Key(key).is_ahead()) return true;
  }
  return false;
}

Task<Page> Tape::Read(Task<Page> reading) {
  ++reads_;
  const absl::Cleanup end_read = [this] { --reads_; };
  co_return co_await std::move(reading);
}

bool Tape::CanSuspend(const std::string& key, bool) const {
  // It could not if it warned that it waits.
  const std::string warning = Concat(key, Key::kWarning);
  return Upcoming(NoticeLogged::kType, warning) == nullptr &&
         !journal_.state().effects.contains(warning);
}

Task<> Tape::Produce(const std::string& key, const EffectStarted* request, Task<> work) {
  // State is rebuilt here, so a new look at it can be answered, and its consequence shown.
  if (request != nullptr && request->kind == StateGet::kName && !HasResult(key))
    co_return co_await std::move(work);
  const bool is_of_timer = IsOfTimer(key);
  if (muted_ && (!is_of_timer || cuts_.size() == 1)) co_return;
  const std::size_t asked_at =
      is_of_timer ? firings_.find(Key(key).station().text())->second : records_.size();
  ++activity_;
  if (request != nullptr) {
    const Record asked{.body = *request};
    const Record* result = Upcoming(kAnyResult, key);
    const auto* finished = result == nullptr ? nullptr : result->As<EffectFinished>();
    if (result != nullptr && (finished == nullptr || finished->digest != request->digest))
      Diverge(result, &asked);
  } else if (EndsSuspended(key)) {
    co_await Abandon();
  }
  Waiter waiter{key, request};
  waiters_.push_back(&waiter);
  const absl::Cleanup leave = [&] { std::erase(waiters_, &waiter); };
  while (!waiter.served) {
    if (waiter.cancelled || WasCancelled(key, asked_at)) ThrowCancelled();
    co_await changed_.Wait();
  }
}

Task<bool> Tape::Fire(const std::string& key, Task<bool>) {
  const std::string identity = Identity(kAnyResult, key);
  const std::size_t index = FindUnplayed(identity);
  if (index == records_.size()) co_return false;
  if (const auto* fired = records_[index].As<TimerFired>();
      fired != nullptr && fired->mod != kernel::kEngine)
    firings_[key] = index;
  ++activity_;
  Waiter waiter{key};
  waiters_.push_back(&waiter);
  const absl::Cleanup leave = [&] { std::erase(waiters_, &waiter); };
  while (FindUnplayed(identity) < records_.size()) co_await changed_.Wait();
  co_return true;
}

Task<> Tape::TakeInputs() {
  if (muted_) co_return;
  ++awaiting_inputs_;
  ++activity_;
  for (const std::int64_t before = releases_; releases_ == before;) co_await changed_.Wait();
}

bool Tape::SteersBefore(Key station) const {
  for (std::size_t i = cursor_; i < cut().first; ++i) {
    const Record& record = records_[i];
    if (is_played_[i] || kinds_[i] == Kind::kInput) continue;
    if (KeyOf(record).kind() == Key::Kind::kEnding) return false;
    if (IsAnyOf<SteerDelivered>(record) || KeyOf(record).is_steering()) return true;
    if (ClosesStation(record) || IsAnyOf<ModelRequested>(record) ||
        KeyOf(record).IsAtOrBeneath(station))
      return false;
  }
  return false;
}

bool Tape::TryToServe(std::size_t index) {
  const auto waiter = std::ranges::find_if(waiters_, [&](const Waiter* each) {
    return !each->served && Key(each->key) == KeyOf(records_[index]);
  });
  if (kinds_[index] != Kind::kResult || waiter == waiters_.end()) return false;
  for (std::size_t i = cursor_; i < index; ++i) {
    if (!is_played_[i] && kinds_[i] == Kind::kInput) Play(i);
  }
  if (const auto* finished = records_[index].As<EffectFinished>())
    journal_.MakeUpSecrets(finished->secrets);
  (*waiter)->served = true;
  ++report_.effects;
  Play(index);
  changed_.NotifyAll();
  return true;
}

bool Tape::Advance() {
  if (Due() == nullptr) return false;
  if (kinds_[cursor_] != Kind::kInput) return TryToServe(cursor_);
  Play(cursor_);
  return true;
}

bool Tape::ReleaseAwaiting() {
  if (std::exchange(awaiting_inputs_, 0) == 0) return false;
  ++releases_;
  changed_.NotifyAll();
  return true;
}

bool Tape::ServeOutOfOrder() {
  std::size_t first = cut().first;
  for (const Waiter* waiter : waiters_)
    first = std::min(first, FindUnplayed(Identity(kAnyResult, waiter->key)));
  return first < cut().first && TryToServe(first);
}

bool Tape::PassWorkOfCutRun() {
  if (Due() == nullptr || kinds_[cursor_] == Kind::kInput) return false;
  const auto run = std::ranges::find_if(
      cut_runs_, [this](std::int64_t each) { return LiesInRun(KeyOf(*Due()), each); });
  if (run == cut_runs_.end()) return false;
  for (std::size_t i = cursor_; i < records_.size(); ++i) {
    if (LiesInRun(KeyOf(records_[i]), *run)) kinds_[i] = Kind::kInput;
  }
  return true;
}

bool Tape::PassTimersAtClosing() {
  const auto is_closing = [](const Record& each) {
    return KeyOf(each).kind() == Key::Kind::kClosing;
  };
  if (Due() == nullptr || kinds_[cursor_] == Kind::kInput ||
      KeyOf(*Due()).kind() != Key::Kind::kTimer || std::ranges::none_of(played(), is_closing))
    return false;
  for (std::size_t i = cursor_; i < records_.size(); ++i) {
    if (KeyOf(records_[i]).kind() == Key::Kind::kTimer) kinds_[i] = Kind::kInput;
  }
  return true;
}

bool Tape::HasUnawaitedWorkLeft() const {
  for (std::size_t i = cursor_; i < cut().first; ++i) {
    if (!is_played_[i] && kinds_[i] != Kind::kInput &&
        MayBeUnawaited(records_[0], KeyOf(records_[i])))
      return true;
  }
  return false;
}

Task<> Tape::AwaitWorkAtClosing() {
  closing_waits_ = true;
  const absl::Cleanup leave = [this] { closing_waits_ = false; };
  while (closing_waits_ && !muted_ && !report_.divergence && HasUnawaitedWorkLeft())
    co_await changed_.Wait();
}

void Tape::GiveUpWaiting() {
  if (PassWorkOfCutRun() || PassTimersAtClosing()) return;
  // What is due may be a consequence of the work's being stopped.
  if (std::exchange(closing_waits_, false)) return changed_.NotifyAll();
  // The mod may have had a timeout of its own on it.
  const auto waiter = std::ranges::find_if(waiters_, [this](const Waiter* each) {
    return !each->cancelled && FindUnplayed(Identity(kAnyResult, each->key)) == records_.size();
  });
  if (waiter == waiters_.end()) return Diverge(Due(), nullptr);
  // One without a start record leaves no trace if it is cut short, so only now is it known to be
  // new.
  if (const EffectStarted* request = (*waiter)->request) {
    const Record asked{.body = *request};
    return Diverge(Due(), &asked);
  }
  (*waiter)->cancelled = true;
  changed_.NotifyAll();
}

void Tape::Mute() {
  muted_ = true;
  ReleaseAwaiting();
}

void Tape::Stop() {
  cuts_.erase(cuts_.begin(), cuts_.end() - 1);
  Mute();
  for (Waiter* waiter : waiters_) waiter->cancelled = true;
  changed_.NotifyAll();
}

bool Tape::OpenCutToTimers() {
  // A timer waits for one firing at a time, so its later ones are known by the first part alone.
  const auto is_timers = [this](const Record& record) {
    const std::string_view key = KeyOf(record).text();
    const std::string_view timer = key.substr(0, key.find('/') + 1);
    const auto firing = firings_.lower_bound(timer);
    return !timer.empty() && firing != firings_.end() && firing->first.starts_with(timer);
  };
  const auto within = std::span(records_).first(cut().second).subspan(cursor_);
  if (std::ranges::none_of(within, is_timers)) return false;
  std::set<std::string_view> calls;  // Some of their records have no key.
  for (const Record& record : records_) {
    if (IsAnyOf<CallRequested>(record) && is_timers(record)) calls.insert(CallOf(record));
  }
  for (std::size_t i = cursor_; i < cut().second; ++i) {
    if (!is_timers(records_[i]) && !calls.contains(CallOf(records_[i]))) kinds_[i] = Kind::kInput;
  }
  return true;
}

bool Tape::SkipCut() {
  const std::size_t end = cut().second;
  const bool goes_on = cuts_.size() > 1 && end < records_.size();
  for (std::size_t i = cursor_; i < end; ++i) {
    if (!IsAnyOf<CancelRequested>(records_[i])) continue;
    // Timers may get a little further before it takes hold.
    last_cancel_ = i + 1;
    while (last_cancel_ < end && KeyOf(records_[last_cancel_]).kind() == Key::Kind::kTimer)
      ++last_cancel_;
  }
  if (!goes_on || !OpenCutToTimers()) {
    for (std::size_t i = cursor_; i < end; ++i) {
      if (!is_played_[i]) Play(i);
    }
    cursor_ = end;
  }
  changed_.NotifyAll();
  if (!goes_on) return false;
  if (IsAnyOf<RunEnded>(records_[end - 1])) cut_runs_.push_back(journal_.state().runs);
  cuts_.pop_front();
  muted_ = false;
  return true;
}

}  // namespace modrail::engine

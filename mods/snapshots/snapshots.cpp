#include "mods/snapshots/snapshots.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"
#include "snapshots/recorder.hpp"

namespace modrail::mods::snapshot_taking {
namespace {

using snapshots::Shot;

constexpr const char* kToldKey = "told";  // Why a snapshot was last missing, as the user knows.

// What a session shares with its subagents.
struct Shared {
  std::optional<snapshots::Recorder> recorder;
  std::optional<std::string> lacks_files;  // Why they could not be fetched.
  bool has_written = false;  // A replay misses the calls within tools, so see HasWritten.
};

class Witness {
 public:
  Witness(const SessionInfo& session, Setup setup)
      : setup_(std::move(setup)),
        shared_(session.Shared<Shared>()),
        workplace_(Workplace::Of(session)) {}

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    const Observed answer = co_await next(event);
    const Result<Json> notes =
        co_await host.Perform({"snapshots.open", nullptr, true, [&] { return Begin(host); }});
    if (notes) notes_ = notes.value();
    for (const Json& note : notes_) (void)co_await host.Log(note, Severity::kWarning);
    if (!notes)
      shared_->lacks_files = "the session's files could not be fetched: " + notes.error().message;
    co_return answer;
  }

  Task<Briefing> TellModel(Host& host, const SessionStart& event, Next<SessionStart> next) {
    Briefing briefing = co_await next(event);
    const Json untold = (co_await host.GetState(snapshots::kUntoldKey)).value().value;
    if (!untold.empty()) (co_await host.SetState(snapshots::kUntoldKey, nullptr)).value();
    for (const Json* texts : {&untold, static_cast<const Json*>(&notes_)})
      briefing.context.insert(briefing.context.end(), texts->begin(), texts->end());
    co_return briefing;
  }

  std::optional<Observed> BeginRun(const TurnStart&) const {
    if (shared_->recorder) shared_->recorder->LookAtAllNext();
    return std::nullopt;
  }

  std::optional<ToolOutcome> RefuseWithoutFiles(const ToolRun&) const {
    if (!shared_->lacks_files) return std::nullopt;
    return ToolOutcome{.deny = shared_->lacks_files, .halt = shared_->lacks_files};
  }

  // Only now, since a person may work on the files while the call waits for approval.
  Task<ToolOutcome> Before(Host& host, const ToolRun& run, Next<ToolRun> next) {
    const bool names_file = run.tool == "Write" || run.tool == "Edit" || run.tool == "NotebookEdit";
    Call call{run.tool, names_file ? std::optional(PathOfCall(run.input)) : std::nullopt};
    const bool is_taken = co_await Take(host, run.tool_use_id, call, /*is_after=*/false);
    if (is_taken && names_file)
      workplace_->originals.try_emplace(Workplace::KeyOf(host, run.tool_use_id));
    under_way_[run.tool_use_id] = std::move(call);
    shared_->has_written = true;
    co_return co_await next(run);
  }

  // Only now, since what the hooks after a tool change is the call's doing too.
  Task<ToolOutcome> After(Host& host, const ToolCall& call, Next<ToolCall> next) {
    ToolOutcome outcome = co_await next(call);
    if (under_way_.contains(call.tool_use_id)) co_await End(host, call.tool_use_id);
    co_return outcome;
  }

  // A formatter often runs there. Its changes count as those of a call that has the event's name.
  template <class E>
  Task<typename E::Answer> AroundHooks(const std::string& name, Host& host, const E& event,
                                       Next<E> next) {
    if (!co_await HasWritten(host)) co_return co_await next(event);
    co_await Take(host, name, {name}, /*is_after=*/false);
    under_way_[name] = {name};
    typename E::Answer answer = co_await next(event);
    co_await End(host, name);
    co_return answer;
  }

  // A call that was cancelled never comes back.
  Task<TurnComplete::Answer> EndRun(Host& host, const TurnComplete& end, Next<TurnComplete> next) {
    TurnComplete::Answer answer = co_await next(end);
    while (end.status != RunStatus::kCompleted && !under_way_.empty())
      co_await End(host, under_way_.begin()->first);
    co_return answer;
  }

  Task<Observed> Close(Host& host, const SessionClose& event, Next<SessionClose> next) const {
    if (event.goes_on == true) co_return co_await next(event);
    const auto finish = [this]() -> Task<Result<Json>> {
      if (shared_->recorder) co_await shared_->recorder->Finish();
      co_return Json();
    };
    (void)co_await host.Perform({"snapshots.close", nullptr, true, finish});
    co_return co_await next(event);
  }

 private:
  struct Call {
    std::string tool;
    std::optional<std::string> file;
  };

  Task<bool> HasWritten(Host& host) const {
    const auto look = [this]() -> Task<Result<Json>> { co_return Json(shared_->has_written); };
    const Result<Json> noted = co_await host.Perform({"snapshots.due", nullptr, true, look});
    co_return noted&& noted.value() == true;
  }

  // It makes none if there is no folder for the stores.
  void MakeRecorder(const SessionInfo& session) const {
    if (shared_->recorder || session.agent) return;
    const auto stores =
        snapshots::FolderOfStores(session.log_files, session.log_name, setup_.state);
    if (stores.empty()) return;
    snapshots::Site site = setup_.site_of(session);
    snapshots::Place place{site.layout.root, site.layout.kind, session.fingerprint,
                           snapshots::StoreOf(session.principal), setup_.bucket};
    shared_->recorder.emplace(std::move(site), std::move(place), stores);
  }

  Task<Result<Json>> Begin(const Host& host) {
    MakeRecorder(host.session());
    has_begun_ = true;
    if (!shared_->recorder || !setup_.bucket) co_return Json::array();
    try {
      co_return Json(co_await shared_->recorder->CatchUp(host.secrets()));
    } catch (const ResultError& error) {
      co_return Error{error.code(), error.what()};
    }
  }

  Task<> End(Host& host, std::string id) {
    co_await Take(host, id, under_way_.at(id), /*is_after=*/true);
    under_way_.erase(id);
    workplace_->originals.erase(Workplace::KeyOf(host, id));
  }

  // A mod that is nearer to the user may call a tool before the opening has come here.
  Task<Shot> TakeNow(const Host& host, Call call, bool is_after) const {
    if (setup_.bucket && !has_begun_ && !host.session().agent)
      co_return Shot{.missing = "a mod called a tool before the session's files were fetched"};
    MakeRecorder(host.session());
    if (!shared_->recorder)
      co_return Shot{.missing = "there is no folder for them; set HOME or XDG_STATE_HOME"};
    co_return co_await shared_->recorder->Take(
        {call.file, setup_.hooked.contains(call.tool), is_after, host.secrets()});
  }

  // Says whether there is a snapshot.
  Task<bool> Take(Host& host, const std::string& id, Call call, bool is_after) const {
    const auto take = [&]() -> Task<Result<Json>> {
      Shot shot = co_await TakeNow(host, call, is_after);
      shot.call = id;
      shot.tool = call.tool;
      if (is_after) shot.is_after = true;
      co_return ToJson(shot);
    };
    const Result<Json> shot =
        co_await host.Perform({snapshots::kTakeEffect, {id, is_after}, true, take});
    const std::string missing = shot ? StringMember(shot.value(), "missing") : shot.error().message;
    if (missing.empty()) co_return true;
    if ((co_await host.GetState(kToldKey)).value().value != missing) {
      (co_await host.SetState(kToldKey, missing)).value();
      (void)co_await host.Log(
          "No snapshot was taken, so what the agent changes cannot be rewound: " + missing,
          Severity::kWarning);
    }
    co_return false;
  }

  Setup setup_;
  std::shared_ptr<Shared> shared_;
  std::shared_ptr<Workplace> workplace_;
  std::map<std::string, Call> under_way_;  // By id.
  bool has_begun_ = false;
  Json notes_;
};

template <class E>
void WatchHooks(Registrar& on, const Setup& setup, const std::shared_ptr<Witness>& witness) {
  const std::string name(E::kName.substr(E::kName.find('.') + 1));
  if (setup.hooked.contains(name))
    on.Event<E>(std::bind_front(&Witness::AroundHooks<E>, witness, name));
}

void RegisterWitness(const Setup& setup, Registrar& on, const Json&) {
  const SessionInfo& session = on.session();
  // A log that ends with the process leaves nothing to rewind.
  if (session.edition < 2 || (session.is_recorded && session.log_name.empty())) return;
  const auto witness = std::make_shared<Witness>(session, setup);
  on.Event<ToolRun>(std::bind_front(&Witness::RefuseWithoutFiles, witness));
  on.Event<ToolRun>({{"read_only", false}}, std::bind_front(&Witness::Before, witness));
  on.Event<ToolCall>(std::bind_front(&Witness::After, witness));
  on.Event<TurnComplete>(std::bind_front(&Witness::EndRun, witness));
  WatchHooks<PostToolBatch>(on, setup, witness);
  WatchHooks<SubagentStop>(on, setup, witness);
  WatchHooks<Stop>(on, setup, witness);
  if (session.agent) return;
  on.Event<SessionOpen>(std::bind_front(&Witness::Open, witness));
  on.Event<SessionStart>({{"source", "resume"}}, std::bind_front(&Witness::TellModel, witness));
  on.Event<TurnStart>(std::bind_front(&Witness::BeginRun, witness));
  on.Event<SessionClose>(std::bind_front(&Witness::Close, witness));
}

// A session must not go on without the files that it has left there.
Task<Result<RegisterFunction>> CheckBucket(const std::string& url, const SessionInfo& session,
                                           const Json&) {
  if (session.agent || !session.is_recorded) co_return RegisterFunction();
  BOOST_OUTCOME_CO_TRY(snapshots::Bucket bucket, snapshots::Bucket::Open(url));
  try {
    co_await bucket.List("check/", /*only_some=*/true);
  } catch (const ResultError& error) {
    co_return Error{error.code(), error.what()};
  }
  co_return RegisterFunction();
}

}  // namespace

Mod MakeMod(Setup setup) {
  Mod mod{snapshots::kSnapshotsMod, std::bind_front(RegisterWitness, setup)};
  if (setup.bucket) mod.load = std::bind_front(CheckBucket, *setup.bucket);
  return mod;
}

}  // namespace modrail::mods::snapshot_taking

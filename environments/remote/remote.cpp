#include "environments/remote/remote.hpp"

#include "environments/remote/place.hpp"
#include "environments/remote/programs.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

Task<Result<std::unique_ptr<Place>>> RecordedPlace(const std::vector<Kind>& kinds, Entry& entry) {
  const PlaceRecord& record = entry.record;
  BOOST_OUTCOME_CO_TRY(auto checked, co_await CheckLauncher(kinds, record.environment,
                                                            {.options = record.options,
                                                             .project = record.project,
                                                             .only_clears_up = true}));
  co_return std::make_unique<Place>(std::move(checked), entry);
}

// It blocks.
Result<void> ForgetIfEmpty(Entry& entry) {
  return entry.record.state != PlaceRecord::State::kRemoved || entry.holds_files() ? Ok()
                                                                                   : entry.Forget();
}

class RemoteEnvironment final : public Environment {
 public:
  explicit RemoteEnvironment(RemoteSettings settings) : settings_(std::move(settings)) {}

  Task<Result<void>> Check() override {
    if (settings_.registry.empty())
      co_return Error{ErrorCode::kInvalidArgument,
                      "it needs a folder to keep track of it in; set HOME or XDG_STATE_HOME"};
    BOOST_OUTCOME_CO_TRY(checked_, co_await CheckLauncher(settings_.kinds, settings_.environment,
                                                          {.options = settings_.options,
                                                           .project = settings_.project}));
    co_return Ok();
  }

  Layout Describe() const override {
    const Site& site = checked_.site;
    return {settings_.environment.substr(0, settings_.environment.find(':')), site.root, site.home,
            ScratchOf(site, name()), site.description};
  }

  bool StartsAfresh() const override {
    std::error_code ignored;
    const auto record = ReadPlaceRecord(settings_.registry, name());
    return checked_.site.copies &&
           (!record || (!record.value().instance &&
                        !std::filesystem::exists(settings_.registry / name() / "files", ignored)));
  }

  Task<Result<std::string>> Instance() override {
    BOOST_OUTCOME_CO_TRY(co_await MakeReady());
    co_return *entry_->record.instance;
  }

  Task<Result<Json>> Send(std::string_view method, Envelope envelope) override {
    // A look is not worth making the place, or connecting to it again.
    if (method == PeekAtShell::kMethod && !(is_ready_ && place_->is_connected()))
      co_return Json("");
    // A place that is made again would not have the command.
    if ((method == AwaitShell::kMethod || method == ReadShell::kMethod) && !is_ready_)
      co_return Error{ErrorCode::kIo, "the environment is not running"};
    const bool only_ends = method == EndProcesses::kMethod || method == KillPiped::kMethod;
    if (only_ends && !is_ready_) co_return Json::object();
    if (!only_ends) {
      BOOST_OUTCOME_CO_TRY(co_await MakeReady());
    }
    Result<Json> answer = co_await place_->Send(method, std::move(envelope));
    if (!place_->is_connected()) is_ready_ = false;
    co_return answer;
  }

  Task<Result<std::vector<std::string>>> Close(bool is_run_over) override {
    const auto turn = co_await mutex_.Lock();
    is_closed_ = true;
    is_ready_ = false;
    // An opening that has not come to the open run leaves its command running.
    if (!place_ && (!is_run_over || !IsRecordedAsExisting())) co_return std::vector<std::string>();
    if (const Result<void> retired = co_await Retire(/*may_pause=*/!is_run_over); !retired) {
      co_return Error{
          retired.error().code,
          Concat(
              name(),
              " is left as it is, since its files could not be saved or it could not be removed: ",
              retired.error().message, ". Try again with modrail environments prune")};
    }
    if (!entry_->has_saved_files()) co_return std::vector<std::string>();
    co_return std::vector{
        Concat("The project as the agent left it is in ", entry_->saved_files().native())};
  }

  void Drop() override {
    is_closed_ = true;
    is_ready_ = false;
    if (place_) place_->Drop();
    if (entry_) entry_->Release();
  }

 private:
  std::string name() const { return "modrail-" + settings_.fingerprint().substr(0, 16); }

  bool IsRecordedAsExisting() const {
    const auto record = ReadPlaceRecord(settings_.registry, name());
    return record && record.value().state != PlaceRecord::State::kRemoved;
  }

  Task<Result<void>> HoldEntry() {
    if (entry_) co_return Ok();
    if (settings_.fingerprint().empty())
      co_return Error{ErrorCode::kMiswired, "the session is not open yet"};
    BOOST_OUTCOME_CO_TRY(
        Entry entry, co_await RunBlocking([&] { return Entry::Hold(settings_.registry, name()); }));
    entry_.emplace(std::move(entry));
    co_return Ok();
  }

  Task<Result<void>> Retire(bool may_pause) {
    BOOST_OUTCOME_CO_TRY(co_await HoldEntry());
    if (!place_) {
      BOOST_OUTCOME_CO_TRY(place_, co_await RecordedPlace(settings_.kinds, *entry_));
    }
    BOOST_OUTCOME_CO_TRY(co_await place_->Retire(may_pause));
    co_return co_await RunBlocking([this] { return ForgetIfEmpty(*entry_); });
  }

  // A place that the session had with other settings hands its files on to the new one.
  Task<Result<void>> Register() {
    BOOST_OUTCOME_CO_TRY(co_await HoldEntry());
    PlaceRecord& record = entry_->record;
    if (record.state != PlaceRecord::State::kRemoved &&
        (record.environment != settings_.environment || record.options != checked_.site.options)) {
      BOOST_OUTCOME_CO_TRY(const auto earlier, co_await RecordedPlace(settings_.kinds, *entry_));
      BOOST_OUTCOME_CO_TRY(co_await earlier->Retire(/*may_pause=*/false));
    }
    if (record.state == PlaceRecord::State::kPaused) {
      // It holds nothing that is not saved, so it can make way for what a person has changed since.
      Place paused(checked_, *entry_);
      BOOST_OUTCOME_CO_TRY(const bool were_changed, co_await paused.WereSavedFilesChanged());
      if (were_changed) {
        BOOST_OUTCOME_CO_TRY(co_await paused.Remove());
      }
    }
    may_hold_work_ = record.state == PlaceRecord::State::kStarted && record.instance;
    record = {settings_.environment,
              checked_.site.options,
              settings_.project,
              settings_.session_id,
              settings_.log,
              PlaceRecord::State::kStarted,
              0,
              record.instance,
              record.baseline,
              record.saved};
    BOOST_OUTCOME_CO_TRY(co_await RunBlocking([this] { return entry_->Store(); }));
    place_ = std::make_unique<Place>(checked_, *entry_);
    co_return Ok();
  }

  // Says whether work was lost with an earlier place.
  Task<Result<bool>> Start() {
    if (!place_) {
      BOOST_OUTCOME_CO_TRY(co_await Register());
    }
    BOOST_OUTCOME_CO_TRY(const Greeting greeting, co_await place_->Connect());
    const bool is_new = greeting.instance != entry_->record.instance;
    if (is_new) {
      BOOST_OUTCOME_CO_TRY(co_await place_->Fill(settings_.leaves_out));
    }
    co_return boost::outcome_v2::success(std::exchange(may_hold_work_, true) && is_new &&
                                         checked_.site.copies);
  }

  Task<Result<void>> MakeReady() {
    if (is_ready_) co_return Ok();
    const auto turn = co_await mutex_.Lock();
    if (is_closed_) co_return Error{ErrorCode::kCancelled, "the session is closed"};
    if (is_ready_) co_return Ok();
    const Result<bool> has_lost_work = co_await Start();
    if (!has_lost_work)
      co_return Error{ErrorCode::kOutcomeUnknown,
                      Concat("the environment ", settings_.environment,
                             " cannot be reached: ", has_lost_work.error().message)};
    is_ready_ = true;
    if (!has_lost_work.value()) co_return Ok();
    co_return Error{ErrorCode::kOutcomeUnknown,
                    "the environment was removed from outside, and has been made again. Changes to "
                    "its files since they were last saved, when the session last closed, are lost"};
  }

  RemoteSettings settings_;
  CheckedLauncher checked_;
  Mutex mutex_;
  std::optional<Entry> entry_;
  std::unique_ptr<Place> place_;
  bool may_hold_work_ = false;
  bool is_ready_ = false;
  bool is_closed_ = false;
};

Task<Result<void>> RemovePlace(const std::vector<Kind>& kinds, Entry& entry, Pruning how) {
  BOOST_OUTCOME_CO_TRY(const auto place, co_await RecordedPlace(kinds, entry));
  BOOST_OUTCOME_CO_TRY(const bool exists, co_await place->Exists());
  if (exists && entry.record.state == PlaceRecord::State::kStarted && entry.record.instance) {
    const Result<Greeting> greeting = co_await place->Connect();
    if (how == Pruning::kGentle && greeting && greeting.value().is_working)
      co_return Error{ErrorCode::kBusy,
                      Concat("a command is still running there; take it up with modrail resume ",
                             entry.record.session_id, ", or name it here to end that command")};
  }
  const Result<void> retired = co_await place->Retire(/*may_pause=*/false);
  co_return retired || how != Pruning::kForced ? retired : co_await place->Remove();
}

}  // namespace

std::vector<Kind> WithBuiltinKinds(std::vector<Kind> more) {
  more.insert(more.end(), {ContainerKind(), KubernetesKind(), SshKind()});
  return more;
}

std::shared_ptr<Environment> MakeRemote(RemoteSettings settings) {
  return std::make_shared<RemoteEnvironment>(std::move(settings));
}

std::vector<std::string> PlacesOfSessions(const std::filesystem::path& registry,
                                          const std::string& log,
                                          std::span<const std::string> session_ids) {
  const std::set<std::string> ids(session_ids.begin(), session_ids.end());
  std::vector<std::string> names = NamesInRegistry(registry);
  std::erase_if(names, [&](const std::string& name) {
    const auto record = ReadPlaceRecord(registry, name);
    return !record || record.value().log != log || !ids.contains(record.value().session_id);
  });
  return names;
}

Result<void> RemoveSavedScratch(const std::filesystem::path& registry, const std::string& log,
                                std::span<const std::string> session_ids) {
  for (const std::string& name : PlacesOfSessions(registry, log, session_ids)) {
    BOOST_OUTCOME_TRY(Entry entry, Entry::Hold(registry, name));
    BOOST_OUTCOME_TRY(RemoveTree(entry.saved_scratch()));
    BOOST_OUTCOME_TRY(ForgetIfEmpty(entry));
  }
  return Ok();
}

Task<Result<void>> Prune(const std::vector<Kind>& kinds, std::filesystem::path registry,
                         std::string name, Pruning how) {
  BOOST_OUTCOME_CO_TRY(Entry entry, Entry::Hold(registry, name));
  if (entry.record.state != PlaceRecord::State::kRemoved) {
    BOOST_OUTCOME_CO_TRY(co_await RemovePlace(kinds, entry, how));
  }
  co_return how == Pruning::kForced ? entry.Forget() : ForgetIfEmpty(entry);
}

}  // namespace modrail::environments

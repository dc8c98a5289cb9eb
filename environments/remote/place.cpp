#include "environments/remote/place.hpp"

#include <absl/cleanup/cleanup.h>

#include "environments/options.hpp"
#include "environments/remote/copy.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

using State = PlaceRecord::State;

constexpr double kDefaultReconnectSeconds = 120;
constexpr int kSendsMax = 20;

}  // namespace

Result<std::unique_ptr<Launcher>> MakeLauncher(const std::vector<Kind>& kinds,
                                               const std::string& environment, Order order) {
  const std::size_t colon = environment.find(':');
  const auto kind = std::ranges::find(kinds, environment.substr(0, colon), &Kind::name);
  if (kind == kinds.end())
    return Error{ErrorCode::kInvalidArgument,
                 "there is no such kind; write local, sandbox, container:IMAGE, k8s:IMAGE or "
                 "ssh:[USER@]HOST:DIR"};
  order.target = colon == std::string::npos ? "" : environment.substr(colon + 1);
  return kind->make(order);
}

Task<Result<CheckedLauncher>> CheckLauncher(const std::vector<Kind>& kinds, std::string environment,
                                            Order order) {
  BOOST_OUTCOME_CO_TRY(order.executor, FindExecutor());
  BOOST_OUTCOME_CO_TRY(std::shared_ptr<Launcher> launcher, MakeLauncher(kinds, environment, order));
  BOOST_OUTCOME_CO_TRY(Site site, co_await launcher->Check());
  if (site.options.is_null()) site.options = std::move(order.options);
  co_return CheckedLauncher{std::move(launcher), std::move(site)};
}

std::string ScratchOf(const Site& site, const std::string& name) {
  return Concat(site.folder, "/", name, "/scratch");
}

Place::Place(CheckedLauncher checked, Entry& entry)
    : launcher_(std::move(checked.launcher)), site_(std::move(checked.site)), entry_(entry) {}

Layout Place::Describe() const {
  return {"", site_.root, site_.home, ScratchOf(site_, entry_.name())};
}

std::string Place::folder() const { return Concat(site_.folder, "/", entry_.name()); }

void Place::Drop() {
  is_dropped_ = true;
  connection_.reset();
}

Task<Result<Greeting>> Place::Connect() {
  const auto turn = co_await connecting_.Lock();
  if (is_dropped_) co_return Error{ErrorCode::kCancelled, "the session is closed"};
  if (is_connected()) co_return connection_->greeting();
  BOOST_OUTCOME_CO_TRY(Limits limits, LimitsOf(entry_.record.options));
  BOOST_OUTCOME_CO_TRY(co_await launcher_->Start(entry_.name()));
  if (!first_start_) first_start_ = std::chrono::steady_clock::now();
  if (limits.time_ms)
    *limits.time_ms -= Milliseconds(std::chrono::steady_clock::now() - *first_start_);
  const Command command{
      .arguments = launcher_->ExecutorCommand(entry_.name(), {"attach", folder()}),
      .directory = ".",
      .is_spared = true};
  BOOST_OUTCOME_CO_TRY(const auto connection, co_await Connection::Open(command, {limits}));
  for (const std::string& id : std::exchange(unanswered_, {})) connection->Cancel({id});
  if (!is_dropped_) connection_ = connection;
  co_return connection->greeting();
}

Task<Result<void>> Place::Reconnect(std::string instance, bool is_patient) {
  const std::chrono::duration<double> patience(
      entry_.record.options.value("reconnectSeconds", kDefaultReconnectSeconds));
  const auto start = std::chrono::steady_clock::now();
  for (std::chrono::milliseconds pause{100};;
       pause = std::min(2 * pause, std::chrono::milliseconds(5000))) {
    const Result<Greeting> greeting = co_await Connect();
    if (greeting && greeting.value().instance == instance) co_return Ok();
    if (greeting) connection_.reset();
    if (greeting)
      co_return Error{ErrorCode::kOutcomeUnknown, "its environment was removed meanwhile"};
    if (is_dropped_ || !is_patient || std::chrono::steady_clock::now() - start > patience)
      co_return Error{ErrorCode::kOutcomeUnknown,
                      "the connection to its environment was lost, and could not be made again: " +
                          greeting.error().message};
    co_await Clock::System()->Sleep(pause);
  }
}

Task<Result<Json>> Place::Send(std::string_view method, Envelope envelope) {
  if (!connection_) co_return Error{ErrorCode::kIo, "the environment is not running"};
  const std::string instance = connection_->greeting().instance;
  bool is_answered = envelope.once.id.empty();
  const absl::Cleanup give_up = [&] {
    if (!is_answered && !is_connected()) unanswered_.insert(envelope.once.id);
  };
  for (int sends = 1;; ++sends) {
    if (!is_connected()) {
      // A cancel must not wait for a host that is away.
      const bool is_patient = method != EndProcesses::kMethod && method != KillPiped::kMethod;
      BOOST_OUTCOME_CO_TRY(co_await Reconnect(instance, is_patient));
    }
    Result<Json> answer = co_await connection_->Send(method, envelope);
    const bool is_lost = !answer && answer.error().code == ErrorCode::kNetwork;
    if (is_lost && sends < kSendsMax) continue;
    is_answered = is_answered || !is_lost;
    if (is_lost)
      co_return Error{
          ErrorCode::kOutcomeUnknown,
          "the connection to its environment keeps dropping: " + answer.error().message};
    co_return answer;
  }
}

Task<Result<void>> Place::Fill(
    const std::function<bool(const std::filesystem::path&)>& leaves_out) {
  LocalEnvironment here;
  PlaceRecord& record = entry_.record;
  if (site_.copies) {
    const bool goes_on = entry_.has_saved_files();
    const std::filesystem::path source =
        goes_on ? entry_.saved_files() : std::filesystem::path(record.project);
    BOOST_OUTCOME_CO_TRY(const TreeListing listing, co_await RunBlocking([&] {
                           return goes_on ? ListAllEntries(source)
                                          : ListEntries(source, leaves_out);
                         }));
    BOOST_OUTCOME_CO_TRY(co_await CopyEntries(listing.entries, here, source, *this, site_.root));
    // The image may have files of its own there.
    BOOST_OUTCOME_CO_TRY(const TreeListing arrived, co_await Ask(ListTree{site_.root}));
    record.baseline = DigestOfTree(arrived);
    record.saved = goes_on ? std::optional(DigestOfTree(listing)) : std::nullopt;
  }
  BOOST_OUTCOME_CO_TRY(const TreeListing scratch,
                       co_await here.Ask(ListTree{entry_.saved_scratch()}));
  BOOST_OUTCOME_CO_TRY(co_await CopyEntries(scratch.entries, here, entry_.saved_scratch(), *this,
                                            Describe().scratch));
  BOOST_OUTCOME_CO_TRY(const Greeting greeting, co_await Connect());
  record.instance = greeting.instance;
  co_return co_await RunBlocking([this] { return entry_.Store(); });
}

Task<Result<bool>> Place::WereSavedFilesChanged() const {
  if (!entry_.has_saved_files()) co_return boost::outcome_v2::success(false);
  BOOST_OUTCOME_CO_TRY(const std::string digest, co_await DigestOfFolder(entry_.saved_files()));
  co_return boost::outcome_v2::success(digest != entry_.record.saved);
}

Task<Result<void>> Place::SaveProject(const TreeListing& listing) {
  PlaceRecord& record = entry_.record;
  if (!record.saved && DigestOfTree(listing) == record.baseline) co_return Ok();
  BOOST_OUTCOME_CO_TRY(const bool were_changed, co_await WereSavedFilesChanged());
  std::error_code error;
  // A person has worked there while the agent did here, and both stay.
  if (were_changed)
    std::filesystem::rename(entry_.saved_files(),
                            Concat(entry_.saved_files().native(), "-", Clock::System()->NowMs()),
                            error);
  if (error) co_return SystemError("cannot rename " + entry_.saved_files().string(), error.value());
  BOOST_OUTCOME_CO_TRY(co_await Mirror(listing, *this, site_.root, entry_.saved_files()));
  BOOST_OUTCOME_CO_TRY(record.saved, co_await DigestOfFolder(entry_.saved_files()));
  co_return co_await RunBlocking([this] { return entry_.Store(); });
}

Task<Result<void>> Place::Save() {
  BOOST_OUTCOME_CO_TRY(co_await Ask(EndProcesses()));
  TreeListing project;
  if (site_.copies) {
    BOOST_OUTCOME_CO_TRY(project, co_await Ask(ListTree{site_.root}));
    BOOST_OUTCOME_CO_TRY(co_await SaveProject(project));
  }
  BOOST_OUTCOME_CO_TRY(const TreeListing scratch, co_await Ask(ListTree{Describe().scratch}));
  BOOST_OUTCOME_CO_TRY(co_await Mirror(scratch, *this, Describe().scratch, entry_.saved_scratch()));
  const std::vector<std::string>& left =
      project.unreadable.empty() ? scratch.unreadable : project.unreadable;
  if (left.empty()) co_return Ok();
  co_return Error{ErrorCode::kIo,
                  Concat(left[0], left.size() > 1 ? " and more" : "",
                         " cannot be read there, or is past the limits. All else is saved in ",
                         entry_.saved_files().parent_path().native())};
}

Task<Result<void>> Place::Retire(bool may_pause) {
  PlaceRecord& record = entry_.record;
  if (record.state == State::kStarted && record.instance && !is_connected()) {
    BOOST_OUTCOME_CO_TRY(const bool exists, co_await Exists());
    if (!exists) co_return co_await Remove();
    BOOST_OUTCOME_CO_TRY(co_await Connect());
  }
  // One that never had its files has no work either, and must not be taken for an emptied project.
  const bool has_files = is_connected() && connection_->greeting().instance == record.instance;
  if (has_files) {
    BOOST_OUTCOME_CO_TRY(co_await Save());
  }
  if (is_connected()) (void)co_await connection_->Send(Dismiss::kMethod, {Json::object()});
  connection_.reset();
  if (!may_pause || !has_files) co_return co_await Remove();
  BOOST_OUTCOME_CO_TRY(const bool is_paused, co_await launcher_->Pause(entry_.name()));
  if (!is_paused) co_return co_await Remove();
  record.state = State::kPaused;
  co_return co_await RunBlocking([this] { return entry_.Store(); });
}

Task<Result<void>> Place::Remove() {
  BOOST_OUTCOME_CO_TRY(co_await launcher_->Remove(entry_.name()));
  entry_.record.state = State::kRemoved;
  entry_.record.instance.reset();
  co_return co_await RunBlocking([this] { return entry_.Store(); });
}

}  // namespace modrail::environments

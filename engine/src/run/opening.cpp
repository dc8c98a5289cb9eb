#include "engine/src/run/opening.hpp"

#include <absl/cleanup/cleanup.h>

#include <cmath>
#include <random>

#include "engine/src/history/masked_settings.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/loop/limits.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/run/interjections.hpp"
#include "engine/src/session/attachments.hpp"
#include "engine/src/session/background_work.hpp"
#include "engine/src/session/model_names.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/session/services.hpp"
#include "engine/src/session/title.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

namespace fs = std::filesystem;

template <class T>
void FillFrom(std::optional<T>& value, const std::optional<T>& fallback) {
  if (!value) value = fallback;
}

Result<void> CheckLimits(const SessionSettings& settings) {
  constexpr std::int64_t kTimeMaxMs =
      std::int64_t{100} * 365 * 24 * 3600 * 1000;  // Far from overflow.
  const Limits& limits = settings.limits;
  const auto is_time = [](std::optional<std::int64_t> ms) {
    return !ms || (*ms > 0 && *ms <= kTimeMaxMs);
  };
  if (limits.turns.value_or(1) > 0 && limits.cost_usd.value_or(1) > 0 &&
      std::isfinite(limits.cost_usd.value_or(1)) && is_time(limits.time_ms) &&
      is_time(settings.approval_timeout_ms))
    return Ok();
  return Error{ErrorCode::kInvalidArgument,
               "a limit or timeout must be above 0, and a time within 100 years"};
}

// The model of another agent's transcript is not the one that the mods are to ask.
bool IsFirstFromOutside(const SessionOptions& options, const SessionSettings& last) {
  return options.settings.external && !last.external;
}

// What `options` leaves unset comes from the role, and then from the last opening.
Result<SessionSettings> ResolveSettings(const SessionOptions& options, const ModelRole& role,
                                        SessionSettings last) {
  if (options.forgets == Forgets::kSettings) last = {.principal = last.principal};
  SessionSettings given = options.settings;
  if (IsFirstFromOutside(options, last)) last.model.clear();
  if (given.model.empty()) given.model = role.model.value_or(last.model);
  FillFrom(given.system_prompt, role.prompt ? role.prompt : last.system_prompt);
  FillFrom(given.effort, role.effort ? role.effort : last.effort);
  if (given.effort == "default" || given.effort == "auto" || given.effort == "")
    given.effort.reset();
  FillFrom(given.max_output_tokens, last.max_output_tokens);
  if (options.forgets == Forgets::kNothing) {
    FillFrom(given.limits.turns, last.limits.turns);
    FillFrom(given.limits.cost_usd, last.limits.cost_usd);
    FillFrom(given.limits.time_ms, last.limits.time_ms);
  }
  FillFrom(given.limits.suspend, last.limits.suspend);
  FillFrom(given.approval_timeout_ms, last.approval_timeout_ms);
  FillFrom(given.principal, last.principal);
  if (given.embedder.is_null()) given.embedder = last.embedder;
  if (given.model.empty() && !given.external) {
    return Error{ErrorCode::kInvalidArgument, "a new session needs a model, as PROVIDER/NAME"};
  }
  BOOST_OUTCOME_TRY(CheckLimits(given));
  return given;
}

Result<ModelRole> ChooseRole(const Leg& leg, const SessionOptions& options) {
  const std::optional<std::string>& name = options.role;
  const bool is_fresh = leg.state().openings == 0 || options.forgets == Forgets::kSettings ||
                        IsFirstFromOutside(options, leg.state().settings);
  if (!name) return is_fresh && !leg.parent() ? leg.wiring().Role("main") : ModelRole();
  if (leg.wiring().roles.contains(*name)) return leg.wiring().Role(*name);
  return Error{ErrorCode::kInvalidArgument,
               Concat("there is no role \"", *name, R"("; add it to "roles" in the settings)")};
}

Result<std::string> ResolveRoot(std::string given, const std::string& last) {
  if (given.empty()) given = last.empty() ? "." : last;
  std::error_code error;
  const fs::path root = fs::canonical(given, error);
  if (error || !fs::is_directory(root, error)) {
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the session's directory ", given, " does not exist")};
  }
  if (ValidUtf8(root) == root.native()) return root.native();
  return Error{ErrorCode::kInvalidArgument,
               Concat("the name of the directory ", ValidUtf8(root), " is not UTF-8")};
}

Task<Result<void>> RegisterMod(Leg& leg, const Mod& mod, std::vector<std::string>& names) {
  bool is_outage = false;
  try {
    if (mod.name.empty() || mod.name == kernel::kEngine ||
        mod.name.find('/') != std::string::npos || ValidUtf8(mod.name) != mod.name) {
      throw std::invalid_argument(R"(a mod needs a name in UTF-8, without "/" and not "engine")");
    }
    if (std::ranges::count(names, mod.name) != 0)
      throw std::invalid_argument("two mods have this name");
    RegisterFunction loaded;
    if (mod.load) {
      const Result<RegisterFunction> answer = co_await mod.load(leg.info(), mod.options);
      is_outage = !answer && answer.error().code == ErrorCode::kNetwork;
      loaded = answer.value();
    }
    if (!loaded && !mod.register_function)
      throw std::invalid_argument("it has no register function");
    leg.wiring().tiers[mod.name] = mod.tier;
    Registrar registrar(leg, mod.name, mod.tier);
    (loaded ? loaded : mod.register_function)(registrar, mod.options);
  } catch (...) {
    if (IsCancellation(std::current_exception())) throw;
    co_return Error{is_outage ? ErrorCode::kNetwork : ErrorCode::kMiswired,
                    Concat("mod \"", mod.name, "\": ", ExceptionMessage(std::current_exception()))};
  }
  names.push_back(mod.name);
  co_return Ok();
}

void RecordOptions(const Mod& mod, SessionOpened& opened) {
  for (const std::string& key : mod.recorded_options) {
    Json option{{key, Member(mod.options, key)}};
    if (!mod.options.contains(key) || MaskSecretsOf(option)) continue;
    if (!opened.mod_options) opened.mod_options.emplace();
    (*opened.mod_options)[mod.name][key] = std::move(option[key]);
  }
}

// A script can hold it as a number.
std::int64_t DrawSeed() {
  constexpr std::int64_t kLargestExact = (std::int64_t{1} << 53) - 1;
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1, kLargestExact)(source);
}

void JoinFamily(Leg& leg, SessionOpened& opened) {
  if (!leg.parent()) {
    if (!OpenAgents(leg.info().id, leg.state()).empty()) leg.journal().NumberFamily();
    opened.random_seed = leg.info().random_seed;
    return;
  }
  const Leg& parent = *leg.parent()->leg;
  leg.journal().JoinFamilyOf(parent.journal());
  leg.wiring().Inherit(parent.wiring());
  opened.root_opening = leg.root().state().openings;
}

Result<std::optional<AgentIdentity>> AgentOf(const Leg& leg) {
  if (const auto& link = leg.parent())
    return std::optional(AgentIdentity{link->spawned.type, link->leg->info().id,
                                       leg.root().info().id, link->spawned_by});
  const std::optional<AgentIdentity>& agent = leg.state().agent;
  if (!agent) return agent;
  return Error{ErrorCode::kInvalidArgument,
               Concat("the session \"", leg.info().id,
                      "\" is a subagent's, and runs only within \"", agent->root_id, "\"")};
}

// One that goes on after its end takes its parent's state again, over its own. Otherwise it would
// work under the mode and the grants of the time when it first began.
void Descend(Leg& leg) {
  const SessionState& own = leg.state();
  const SessionState& parent = leg.parent()->leg->state();
  const AgentSpawned& spawned = leg.parent()->spawned;
  SessionDescended descended{*leg.info().agent, spawned.cwd.value_or(parent.cwd), parent.mod_state,
                             parent.saw_external, parent.clears};
  if (own.seq > 0) {
    if (own.runs >= spawned.run.value_or(0)) return;
    descended.cwd = own.cwd;
    if (own.saw_external == true) descended.saw_external = true;
    for (const auto& [mod, values] : own.mod_state)
      descended.state[mod].insert(values.begin(), values.end());
  }
  leg.journal().Write(std::move(descended));
}

// Whatever can be refused is checked before the lock is taken, so that it leaves no trace.
Task<Result<void>> Open(Leg& leg, LiveDriver& driver, SessionOptions options) {
  const SessionState& state = leg.state();
  BOOST_OUTCOME_CO_TRY(co_await driver.CatchUp());
  BOOST_OUTCOME_CO_TRY(auto agent, AgentOf(leg));
  const SessionSettings last =
      co_await MendMaskedSettings(leg.store(), leg.info().id, state.settings);
  BOOST_OUTCOME_CO_TRY(options.settings.root, ResolveRoot(options.settings.root, last.root));
  leg.Identify(options.settings.root,
               options.settings.principal.value_or(last.principal.value_or("")), std::move(agent));

  leg.Seed(DrawSeed());

  SessionOpened opened{.session_id = leg.info().id, .edition = kEdition};
  BOOST_OUTCOME_CO_TRY(co_await RegisterMods(leg, opened));
  BOOST_OUTCOME_CO_TRY(const ModelRole role, ChooseRole(leg, options));
  BOOST_OUTCOME_CO_TRY(opened.settings, ResolveSettings(options, role, last));
  ResolveSessionModel(leg.wiring(), last.model, opened.settings);
  if (!opened.settings.external) {
    BOOST_OUTCOME_CO_TRY(co_await leg.wiring().CheckModel(opened.settings.model));
  }
  BOOST_OUTCOME_CO_TRY(CheckPriced(leg.wiring(), opened.settings.limits, opened.settings.model));

  BOOST_OUTCOME_CO_TRY(co_await driver.Acquire());
  // Before the first record, since a record is masked only as it is written.
  co_await RecallSecrets(leg, opened.settings);
  if (leg.parent()) Descend(leg);
  co_await RaiseOpeningStations(leg, std::move(opened));
  TellOfLostWork(leg);
  co_return co_await leg.journal().Commit();
}

SessionStart StartOf(const Leg& leg) {
  const SessionState& state = leg.state();
  SessionStart start{state.openings == 1 ? "startup" : "resume", state.settings.model};
  if (leg.info().edition < 2 || !state.replied_ms) return start;
  start.context_tokens = state.conversation.tokens;
  start.seconds_since_last_response =
      std::max<std::int64_t>(state.opened_ms.value_or(0) - *state.replied_ms, 0) / 1000;
  const std::optional<PromptCache> cache = GaugesOf(leg).prompt_cache;
  start.prompt_cache_likely_expired =
      !cache || *start.seconds_since_last_response * 1000 > cache->ttl_ms;
  start.estimated_cache_write_usd = CostOfCaching(leg, state.settings.model);
  return start;
}

bool StartsLate(const kernel::Handler& handler) { return handler.starts_late; }
bool StartsEarly(const kernel::Handler& handler) { return !handler.starts_late; }

bool HasLateStart(const Leg& leg) {
  const SessionState& state = leg.state();
  return !state.settings.surface && !state.settings.external && !state.agent &&
         std::ranges::any_of(leg.handlers(), [](const auto& handler) {
           return handler->starts_late && Covers(handler->pattern, SessionStart::kName);
         });
}

Task<> RaiseClosingStations(Leg& leg, std::string reason) {
  const kernel::Scope scope = leg.Station(Key::OfClosing(leg.state().openings));
  if (leg.state().settings.external) co_return;
  if (!leg.state().agent) co_await kernel::Ask(scope, SessionEnd{reason});
  co_await kernel::Ask(scope, SessionClose{reason});
  const SteerQueued* queued = QueuedPromptOf(leg.state());
  if (queued == nullptr || leg.state().run_open() || leg.info().edition < 2) co_return;
  leg.Warn(scope, Concat("a prompt of ", *queued->origin,
                         " was not run; it waits for the session to be resumed: ",
                         Abbreviate(queued->text, 200)));
}

std::map<std::string, ModMeter> MetersOf(Leg& leg) {
  std::map<std::string, ModMeter> meters;
  for (const auto& [mod, meter] : leg.meters()) {
    if (meter.calls > 0) meters[mod] = {meter.calls, meter.time / std::chrono::microseconds(1)};
  }
  return meters;
}

// Dropping what the mods registered frees any Host that they kept, and with it the leg.
Task<Result<void>> LetGo(Leg& leg) {
  leg.timers().Stop();
  leg.Close();
  leg.wiring() = {};
  Result<void> released = co_await leg.driver().Release();
  leg.run().EndClosing();
  co_return released;
}

}  // namespace

Task<Result<void>> RegisterMods(Leg& leg, SessionOpened& opened) {
  for (const std::vector<Mod>* tier :
       {&leg.runner().mods, &leg.given().mods, &leg.runner().builtin_mods}) {
    for (const Mod& mod : *tier) {
      BOOST_OUTCOME_CO_TRY(co_await RegisterMod(leg, mod, opened.mods));
      if (mod.required) opened.required_mods.push_back(mod.name);
      RecordOptions(mod, opened);
    }
  }
  for (const std::string& name : leg.state().required_mods) {
    // A name that was stored with a mask in it could match no mod, and the session would never
    // open.
    if (std::ranges::count(opened.mods, name) != 0 || name.find(kSecretMask) != std::string::npos)
      continue;
    co_return Error{ErrorCode::kMiswired,
                    Concat("the session requires the mod \"", name, "\", which is not loaded")};
  }
  if (leg.SharesMods()) JoinFamily(leg, opened);
  co_return Ok();
}

Task<> RaiseOpeningStations(Leg& leg, SessionOpened opened) {
  const SessionState& state = leg.state();
  const absl::Cleanup end_opening = [own = leg.shared_from_this()] { own->run().EndOpening(); };
  leg.journal().Write(opened);
  leg.TakeFingerprint();
  ResolveRoles(leg.wiring(), state.settings);
  TakeInterjections(leg);
  const kernel::Scope scope = leg.Station(Key::OfOpening(state.openings));
  if (leg.IsAskedFor(EngineCreate::kName)) co_await kernel::Ask(scope, EngineCreate{opened.mods});
  const SessionOpen open{state.cwd, state.settings.surface};
  const bool has_late_start = HasLateStart(leg);
  const kernel::Scope early = has_late_start ? scope.Among(StartsEarly) : scope;
  co_await kernel::Ask(early, open);
  if (state.settings.external) co_return leg.journal().Write(SessionStarted());
  Briefing briefing;
  if (!state.agent) briefing = co_await AskWithTitle(scope, StartOf(leg));
  if (has_late_start) co_await kernel::Ask(scope.Among(StartsLate), open);
  co_await Attach(scope, briefing.context);
  co_await Configure(leg, scope, opened.mods);
  leg.journal().Write(SessionStarted{std::move(briefing.context)});
}

Task<Result<std::shared_ptr<Leg>>> OpenLeg(std::shared_ptr<const RunnerOptions> runner,
                                           JobPool jobs, SessionOptions options,
                                           std::function<void(Leg&)> take_up_agents,
                                           std::optional<ParentLink> link) {
  if (!runner->store) co_return Error{ErrorCode::kInvalidArgument, "the runner has no store"};
  BOOST_OUTCOME_CO_TRY(std::string id, ChooseSessionId(std::move(options.id)));
  const auto [leg, driver] = MakeLiveLeg(co_await asio::this_coro::executor,
                                         {.runner = std::move(runner),
                                          .session_id = std::move(id),
                                          .parent = std::move(link),
                                          .mods = std::move(options.mods),
                                          .subscriber = std::move(options.subscriber),
                                          .jobs = std::move(jobs),
                                          .take_up_agents = std::move(take_up_agents)});
  Result<void> opened = Ok();
  try {
    opened = co_await Open(*leg, driver, std::move(options));
  } catch (...) {
    const std::exception_ptr exception = std::current_exception();
    opened = IsCancellation(exception) ? Error{ErrorCode::kCancelled, "cancelled while opening"}
                                       : Error{ErrorCode::kInternal, ExceptionMessage(exception)};
  }
  if (opened) co_return leg;
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  co_await leg->StopWork();
  (void)co_await LetGo(*leg);
  co_return opened.error();
}

Task<Result<void>> CloseLeg(std::shared_ptr<Leg> leg, std::string reason,
                            std::function<Task<>()> linger) {
  if (!leg->run().BeginClosing()) {
    co_await leg->run().AwaitClosed();
    co_return Ok();
  }
  leg->run().Cancel();
  leg->timers().Stop();
  try {
    co_await leg->run().AwaitIdle();
    if (!leg->journal().failure()) co_await RaiseClosingStations(*leg, reason);
    if (linger) co_await linger();
  } catch (const boost::system::system_error&) {
    reason = "interrupted";
  }
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  // Again, since a cancellation may have cut the first wait short.
  co_await leg->run().AwaitIdle();
  co_await leg->StopWork();
  leg->journal().Write(SessionClosed{std::move(reason), MetersOf(*leg)});
  // It has no loop to do that, and is opened again for each event.
  if (leg->state().settings.external && !leg->journal().failure())
    co_await leg->driver().SaveSnapshotIfDue();
  co_return co_await LetGo(*leg);
}

Task<Result<RunResult>> RunAndClose(std::shared_ptr<Leg> leg, RunOrder order) {
  Result<RunResult> result = Error{ErrorCode::kCancelled, "cancelled before the run began"};
  const asio::cancellation_state cancellation = co_await asio::this_coro::cancellation_state;
  if (cancellation.cancelled() == asio::cancellation_type::none)
    result = co_await RunLeg(leg, std::move(order));
  // A cancellation that ended the run must not keep the session from closing.
  co_await asio::this_coro::reset_cancellation_state();
  const Result<void> closed = co_await CloseLeg(leg, "other");
  if (result && !closed) co_return closed.error();
  co_return result;
}

}  // namespace modrail::engine

#include "engine/src/opening.hpp"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "engine/src/names.hpp"
#include "engine/src/stations.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

namespace fs = std::filesystem;

Result<std::string> ChooseId(std::string id) {
  if (id.empty()) return to_string(boost::uuids::random_generator()());
  if (IsName(id, "_-.", 128) && absl::ascii_isalnum(id.front())) return id;
  return Error{ErrorCode::kInvalidArgument,
               Concat("\"", Abbreviate(id, 140), "\" is no session id: use up to 128 letters, ",
                      "digits, _, - and ., beginning with a letter or digit")};
}

Result<SessionSettings> ResolveSettings(SessionSettings given, const SessionSettings& last) {
  if (given.model.empty()) given.model = last.model;
  if (given.root.empty()) given.root = last.root.empty() ? "." : last.root;
  if (!given.system_prompt) given.system_prompt = last.system_prompt;
  if (!given.effort) given.effort = last.effort;
  if (!given.max_output_tokens) given.max_output_tokens = last.max_output_tokens;
  if (given.embedder.is_null()) given.embedder = last.embedder;
  if (given.model.empty()) {
    return Error{ErrorCode::kInvalidArgument, "a new session needs a model, as PROVIDER/NAME"};
  }
  std::error_code error;
  const fs::path root = fs::canonical(given.root, error);
  if (error || !fs::is_directory(root, error)) {
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the session's directory ", given.root, " does not exist")};
  }
  given.root = root;
  if (ValidUtf8(given.root) != given.root) {
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the name of the directory ", ValidUtf8(given.root), " is not UTF-8")};
  }
  return given;
}

Result<void> RegisterMod(Leg& leg, const Mod& mod, std::vector<std::string>& names) {
  try {
    if (mod.name.empty() || mod.name == kernel::kEngine ||
        mod.name.find('/') != std::string::npos || ValidUtf8(mod.name) != mod.name) {
      throw std::invalid_argument(R"(a mod needs a name in UTF-8, without "/" and not "engine")");
    }
    if (std::ranges::count(names, mod.name) != 0)
      throw std::invalid_argument("two mods have this name");
    if (!mod.register_function) throw std::invalid_argument("it has no register function");
    Registrar registrar(leg, mod.name);
    mod.register_function(registrar, mod.options);
  } catch (...) {
    return Error{ErrorCode::kMiswired,
                 Concat("mod \"", mod.name, "\": ", ExceptionMessage(std::current_exception()))};
  }
  names.push_back(mod.name);
  return Ok();
}

// The system prompt stays as first composed unless the settings or the mods change, because a
// changed prefix costs the provider's cache and voids its signatures on earlier thinking.
Task<> Configure(Leg& leg, const kernel::Scope& scope, const std::vector<std::string>& mods) {
  const SessionSettings& settings = leg.state().settings;
  SessionConfigured configured{
      leg.state().configuration.system, co_await OfferTools(scope),
      ShortDigest({settings.root, settings.system_prompt.value_or(""), DumpJson(mods)})};
  if (configured.digest != leg.state().configuration.digest) {
    auto sections = (co_await kernel::Ask(scope, PromptCompose{settings.root})).answer.sections;
    if (settings.system_prompt) sections.push_back(*settings.system_prompt);
    configured.system.clear();
    for (const std::string& section : sections) {
      configured.system.append(configured.system.empty() ? "" : "\n\n").append(section);
    }
  }
  if (configured != leg.state().configuration) leg.journal().Write(std::move(configured));
}

Task<> RaiseOpeningStations(Leg& leg, SessionOpened opened) {
  const SessionState& state = leg.state();
  const std::string source = state.openings == 0 ? "startup" : "resume";
  leg.journal().Write(opened);
  const kernel::Scope scope = leg.Station(Concat("open", state.openings));
  co_await kernel::Ask(scope, SessionOpen{state.cwd});
  auto briefing = co_await kernel::Ask(scope, SessionStart{source, state.settings.model});
  co_await Configure(leg, scope, opened.mods);
  leg.journal().Write(SessionStarted{std::move(briefing.answer.context)});
}

// Whatever can be refused is checked before the hold is taken, so that it leaves no trace.
Task<Result<void>> Open(Leg& leg, const RunnerOptions& runner, SessionOptions options) {
  BOOST_OUTCOME_CO_TRY(co_await leg.journal().CatchUp());
  SessionOpened opened;
  BOOST_OUTCOME_CO_TRY(opened.settings,
                       ResolveSettings(std::move(options.settings), leg.state().settings));
  leg.info.root = opened.settings.root;
  for (const std::vector<Mod>* tier :
       {&runner.mods, &std::as_const(options.mods), &runner.builtin_mods}) {
    for (const Mod& mod : *tier) {
      BOOST_OUTCOME_CO_TRY(RegisterMod(leg, mod, opened.mods));
    }
  }
  const std::string& model = opened.settings.model;
  BOOST_OUTCOME_CO_TRY(const auto provider, leg.wiring.FindProvider(model));
  if (provider->check) {
    BOOST_OUTCOME_CO_TRY(co_await provider->check(model.substr(model.find('/') + 1)));
  }
  BOOST_OUTCOME_CO_TRY(co_await leg.journal().Acquire());
  co_await RaiseOpeningStations(leg, std::move(opened));
  co_return co_await leg.journal().Commit();
}

// Dropping what the mods registered frees any Host that they kept, and with it the leg.
Task<Result<void>> LetGo(Leg& leg) {
  leg.Close();
  leg.wiring = {};
  Result<void> released = co_await leg.journal().Release();
  leg.released = true;
  leg.run_changed.NotifyAll();
  co_return released;
}

}  // namespace

Task<Result<std::shared_ptr<Leg>>> OpenLeg(std::shared_ptr<const RunnerOptions> runner,
                                           SessionOptions options) {
  if (!runner->store) co_return Error{ErrorCode::kInvalidArgument, "the runner has no store"};
  BOOST_OUTCOME_CO_TRY(std::string id, ChooseId(std::move(options.id)));
  const auto leg = std::make_shared<Leg>(co_await asio::this_coro::executor, *runner, std::move(id),
                                         std::move(options.subscriber));
  Result<void> opened = Ok();
  try {
    opened = co_await Open(*leg, *runner, std::move(options));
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

Task<Result<void>> CloseLeg(std::shared_ptr<Leg> leg, std::string reason) {
  if (std::exchange(leg->closing, true)) {
    while (!leg->released) co_await leg->run_changed.Wait();
    co_return Ok();
  }
  if (leg->run_job) leg->run_job->Cancel();
  try {
    while (leg->run_job) co_await leg->run_changed.Wait();
    if (!leg->journal().failure()) {
      co_await kernel::Ask(leg->Station(Concat("close", leg->state().openings)),
                           SessionEnd{reason});
    }
  } catch (const boost::system::system_error&) {
    reason = "interrupted";
  }
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  while (leg->run_job) co_await leg->run_changed.Wait();
  co_await leg->StopWork();
  leg->journal().Write(SessionClosed{std::move(reason)});
  co_return co_await LetGo(*leg);
}

}  // namespace modrail::engine

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "modrail/base/codec.hpp"
#include "modrail/engine/host.hpp"
#include "modrail/engine/provider.hpp"
#include "modrail/engine/tool.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail {

namespace engine {
class Leg;
using Service = std::function<Task<Result<Json>>(const void* event, std::filesystem::path cwd)>;
}  // namespace engine

// Gives the reason to refuse a call, or nothing. It may be asked several times about one call.
using VetoFunction = std::function<std::optional<std::string>(const ToolCheck&)>;

// How many tokens the model "PROVIDER/NAME" can hold, if that is known.
using WindowFunction = std::function<std::optional<std::int64_t>(const std::string& model)>;

using CommandFunction = std::function<Task<CommandRun::Answer>(Host&, const CommandRun&)>;

// What waits for an event: a handler, a veto, or a part that a mod chooses by itself, as a hook of
// a settings file is.
struct Listener {
  std::string owner;        // The mod, or the file that the part comes from.
  std::string pattern;      // An event's name, "noun.*" or "*"; empty if it is never raised.
  std::string description;  // Its event and its matcher, for a person.
  // Whether it takes the calls of a tool, whatever else it asks of them. If null, it takes all.
  std::function<bool(const std::string& tool)> takes_tool;
  std::optional<std::string> flaw;  // Why it can never fire, if so.
  // Whoever runs it counts here. If null, it fires whenever it takes the tool.
  std::shared_ptr<std::int64_t> firings;
};

// What a mod registers with; valid during that call alone. Whatever cannot work throws, which
// fails the session's opening with kMiswired and the mod's name. Nothing has been written to the
// session by then.
//
// The session owns all that is registered, and lets go of it when it closes. It calls every
// function on the runner's executor, which none may block.
class Registrar {
 public:
  Registrar(engine::Leg& leg, std::string mod, Tier tier = Tier::kBuiltin)
      : leg_(leg), mod_(std::move(mod)), tier_(tier) {}

  Registrar(const Registrar&) = delete;
  Registrar& operator=(const Registrar&) = delete;

  const SessionInfo& session() const;

  // Adds a handler beneath this mod's earlier ones. It has one of two forms:
  //   plain   (const E&) -> std::optional<E::Answer>         answers or passes
  //   around  (Host&, const E&, Next<E>) -> Task<E::Answer>  wraps all beneath it
  // The function is kept alive and unmoved for as long as any call of it is suspended.
  template <class E, class F>
  Registration<E, Host> Event(Matcher matcher, F function) {
    return Add<E>(std::string(E::kName), std::move(matcher), std::move(function));
  }
  template <class E, class F>
  Registration<E, Host> Event(F function) {
    return Event<E>({}, std::move(function));
  }

  // Adds a handler of JsonEvent on an event's name, on "noun.*" or on "*".
  template <class F>
  Registration<JsonEvent, Host> Pattern(std::string pattern, Matcher matcher, F function) {
    return Add<JsonEvent>(std::move(pattern), std::move(matcher), std::move(function));
  }
  template <class F>
  Registration<JsonEvent, Host> Pattern(std::string pattern, F function) {
    return Pattern(std::move(pattern), {}, std::move(function));
  }

  void Tool(modrail::Tool tool);
  void Provider(modrail::Provider provider);
  // Adds a slash command, which a handler of CommandRun serves.
  void Command(CommandDefinition command);
  // Adds one that `serve` answers beneath all handlers. It gives way to any other of its name, and
  // a subagent does not have it. If a timer runs it, it waits for the turn's end. Without an
  // `argument_hint`, a prompt that has more than its name is meant for the model.
  void BuiltinCommand(CommandDefinition command, CommandFunction serve);

  // Gives an event of system_events.hpp its bottom, unless an outer mod has:
  //   (const E&, const std::filesystem::path& cwd) -> Task<Result<E::Value>>
  // The engine records it as an effect, so it is not called in a replay.
  template <HostEvent E, class F>
  void Serve(F function) {
    AddService(E::kName,
               [function = std::move(function)](const void* event,
                                                std::filesystem::path cwd) -> Task<Result<Json>> {
                 const Result<typename E::Value> value =
                     co_await function(*static_cast<const E*>(event), cwd);
                 if (!value) co_return value.error();
                 co_return ToJson(value.value());
               });
  }

  // Of two with one name the outer mod's holds, so an embedder's come before those from files.
  void Role(std::string name, ModelRole role);
  void Price(std::string model, ModelPrice price);
  void Agent(AgentDefinition definition);
  void ContextWindow(WindowFunction window);

  // Adds a last word on every call's final input, asked before an approval and again just before
  // the tool runs. No answer and no frame skips it, and a throw refuses.
  void Veto(VetoFunction veto);

  // Masks `value` in all that the session records from now on. One shorter than 8 bytes, or a
  // word shorter than 16, is taken for a placeholder, since masking it would garble ordinary text.
  void Secret(std::string value);

  // When the conversation is cleared, the keys of this mod's state that begin with `prefix` go too.
  void ForgetStateAtClear(std::string prefix = {});

  // Says that the mod is one for the session at the top and all its subagents, although it is
  // registered for each; see SessionInfo::Shared. They then have one state of this mod's, and its
  // prompts go to the top. A subagent begins with the tools and agents that it has registered
  // through the host. All are replayed together, in their recorded order.
  void ShareWithSubagents();

  // Keeps `object` until the session is closed. A handler's own captures may last longer, and for
  // good if they hold its Host.
  void Keep(std::shared_ptr<void> object);

  // For a mod whose handlers only pass events on to parts of its own. Those are then listed in the
  // handlers' place, as by a backtest that tells which never fired.
  void Declare(Listener listener);

  // How many handlers the mod has added.
  int handlers() const { return handlers_; }

 private:
  template <class E, class F>
  Registration<E, Host> Add(std::string pattern, Matcher matcher, F function) {
    auto handler = kernel::MakeHandler<E, Host>(mod_, std::move(pattern), std::move(matcher),
                                                std::move(function));
    AddHandler(handler);
    return Registration<E, Host>(std::move(handler));
  }
  void AddHandler(const std::shared_ptr<kernel::Handler>& handler);

  void AddService(std::string_view event, engine::Service service);

  engine::Leg& leg_;
  std::string mod_;
  Tier tier_;
  int handlers_ = 0;
};

using RegisterFunction = std::function<void(Registrar& on, const Json& options)>;

// A plain value. Its functions are called on the runner's executor. What they capture is shared by
// all the sessions that open with it, and needs a lock if runners on several threads share it.
struct Mod {
  std::string name;  // Unique in a session; without `/`; not "engine".
  // Called at each opening of a session, so what it creates belongs to that session alone.
  // To reject `options`, throw.
  RegisterFunction register_function;
  Json options = Json::object();
  // Whether a session that last ran with it refuses to open without it.
  bool required = false;
  // For a mod that must wait for something before it can register, such as a process. It is called
  // at each opening, and gives what takes the place of `register_function`. If it fails with
  // kNetwork, so does the opening, which may then be tried again.
  std::function<Task<Result<RegisterFunction>>(const SessionInfo&, const Json& options)> load;
  // Whose it is. Mods wrap each other in the order in which they are given, whatever their tiers.
  Tier tier = Tier::kBuiltin;
  // The keys of `options` whose values go to the log at each opening, and from there to the mod in
  // a replay. A value that looks like a secret is left out.
  std::vector<std::string> recorded_options;
};

// An event of docs/events.md, for code that handles them all alike.
struct EventDescription {
  std::string_view name;
  bool gate = false;
  bool of_the_host = false;
  Json fields;  // With their defaults, but for those that may be left out.
  std::vector<std::string_view> field_names;  // Of all of them.
  std::vector<std::string_view> answer_field_names;
};
// The list lives as long as the program, and any thread may read it.
std::span<const EventDescription> DescribeEvents();

}  // namespace modrail

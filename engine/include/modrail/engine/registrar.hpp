#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "modrail/engine/host.hpp"
#include "modrail/engine/provider.hpp"
#include "modrail/engine/tool.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail {

namespace engine {
class Leg;
}  // namespace engine

// Gives the reason to refuse a call, or nothing. It may be asked several times about one call.
using VetoFunction = std::function<std::optional<std::string>(const ToolCheck&)>;

// What a mod registers with; valid during that call alone. Whatever cannot work throws, which
// fails the session's opening with kMiswired and the mod's name.
class Registrar {
 public:
  Registrar(engine::Leg& leg, std::string mod) : leg_(leg), mod_(std::move(mod)) {}

  Registrar(const Registrar&) = delete;
  Registrar& operator=(const Registrar&) = delete;

  const SessionInfo& session() const;

  // Adds a handler beneath this mod's earlier ones. It has one of two forms:
  //   plain   (const E&) -> std::optional<E::Answer>         answers or passes
  //   around  (Host&, const E&, Next<E>) -> Task<E::Answer>  wraps all beneath it
  // The function is kept alive and unmoved for as long as any call of it is suspended.
  template <class E, class F>
  Registration<E> Event(Matcher matcher, F function) {
    return Add<E>(std::string(E::kName), std::move(matcher), std::move(function));
  }
  template <class E, class F>
  Registration<E> Event(F function) {
    return Event<E>({}, std::move(function));
  }

  // Adds a handler of JsonEvent on an event's name, on "noun.*" or on "*".
  template <class F>
  Registration<JsonEvent> Pattern(std::string pattern, Matcher matcher, F function) {
    return Add<JsonEvent>(std::move(pattern), std::move(matcher), std::move(function));
  }
  template <class F>
  Registration<JsonEvent> Pattern(std::string pattern, F function) {
    return Pattern(std::move(pattern), {}, std::move(function));
  }

  void Tool(modrail::Tool tool);
  void Provider(modrail::Provider provider);

  // Of two with one name the outer mod's holds, so an embedder's come before those from files.
  void Role(std::string name, ModelRole role);
  void Price(std::string model, ModelPrice price);
  void Agent(AgentDefinition definition);

  // Adds a last word on every call's final input, asked before an approval and again just before
  // the tool runs. No answer and no frame skips it, and a throw refuses.
  void Veto(VetoFunction veto);

  // Masks `value` in all that the session records from now on. One shorter than 8 bytes, or a
  // word shorter than 16, is taken for a placeholder, since masking it would garble ordinary text.
  void Secret(std::string value);

 private:
  template <class E, class F>
  Registration<E> Add(std::string pattern, Matcher matcher, F function) {
    auto handler = kernel::MakeHandler<E, Host>(mod_, std::move(pattern), std::move(matcher),
                                                std::move(function));
    AddHandler(handler);
    return Registration<E>(std::move(handler));
  }
  void AddHandler(const std::shared_ptr<const kernel::Handler>& handler);

  engine::Leg& leg_;
  std::string mod_;
};

struct Mod {
  std::string name;  // Unique in a session; without `/`; not "engine".
  // Called at each opening of a session, so what it creates belongs to that session alone.
  // To reject `options`, throw.
  std::function<void(Registrar& on, const Json& options)> register_function;
  Json options = Json::object();
  // Whether a session that last ran with it refuses to open without it.
  bool required = false;
};

}  // namespace modrail

#include "engine/src/session/listeners.hpp"

#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

void AppendTest(std::string* text, const FieldTest& test) {
  if (test.predicate) return void(*text += test.value.get<std::string>());
  *text += Concat(test.field, ": ",
                  test.regex ? Concat("/", test.regex->pattern(), "/") : DumpJson(test.value));
}

bool TakesTool(const Matcher& matcher, const std::string& tool) {
  return std::ranges::all_of(matcher, [&](const FieldTest& test) {
    if (test.field != "tool") return true;
    if (test.regex) return RE2::PartialMatch(tool, test.regex->pattern());
    return std::find(test.value.begin(), test.value.end(), tool) != test.value.end();
  });
}

Listener ListenerOf(const std::shared_ptr<const kernel::Handler>& handler) {
  const Matcher& matcher = handler->matcher;
  return {.owner = handler->mod,
          .pattern = handler->pattern,
          .description = matcher.empty() ? handler->pattern
                                         : Concat(handler->pattern, " {",
                                                  absl::StrJoin(matcher, ", ", AppendTest), "}"),
          .takes_tool = std::bind_front(TakesTool, matcher),
          .firings = {handler, &handler->calls}};
}

}  // namespace

std::vector<Listener> ListenersOf(const Leg& leg) {
  std::vector<Listener> listeners;
  auto declared = leg.wiring().declared;
  for (const auto& handler : leg.handlers()) {
    if (!leg.wiring().declared.contains(handler->mod)) listeners.push_back(ListenerOf(handler));
    const auto [first, last] = declared.equal_range(handler->mod);
    for (auto each = first; each != last; ++each) listeners.push_back(std::move(each->second));
    declared.erase(first, last);
  }
  for (auto& [mod, listener] : declared) listeners.push_back(std::move(listener));
  for (const RegisteredVeto& veto : leg.wiring().vetoes) {
    if (!leg.wiring().declared.contains(veto.mod))
      listeners.push_back({veto.mod, std::string(ToolCheck::kName), "a veto"});
  }
  std::erase_if(listeners, [](const Listener& listener) { return listener.description.empty(); });
  return listeners;
}

}  // namespace modrail::engine

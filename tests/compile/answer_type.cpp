// Clang checks this file with -verify: the errors named here must come, and no other.
#include <modrail/mod.hpp>

using namespace modrail;

void RegisterRightAnswers(Registrar& on) {
  on.Event<PreToolUse>([](const PreToolUse&) { return std::optional<PreToolUse::Answer>(); });
  on.Event<PreToolUse>([](Host&, const PreToolUse&, Next<PreToolUse>) -> Task<PreToolUse::Answer> {
    co_return PreToolUse::Answer();
  });
}

// expected-error@*:* 2 {{a handler of E is}}
void RegisterWrongAnswers(Registrar& on) {
  on.Event<PreToolUse>([](const PreToolUse&) { return std::optional<Stop::Answer>(); });
  on.Event<PreToolUse>([](Host&, const PreToolUse&, Next<PreToolUse>) -> Task<Stop::Answer> {
    co_return Stop::Answer();
  });
}

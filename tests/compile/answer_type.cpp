#include <modrail/mod.hpp>

using namespace modrail;

#ifdef WRONG_PLAIN_ANSWER
using Plain = Stop;
#else
using Plain = PreToolUse;
#endif

#ifdef WRONG_AROUND_ANSWER
using Around = Stop;
#else
using Around = PreToolUse;
#endif

void Register(Registrar& on) {
  on.Event<PreToolUse>([](const PreToolUse&) { return std::optional<Plain::Answer>(); });
  on.Event<PreToolUse>([](Host&, const PreToolUse&, Next<PreToolUse>) -> Task<Around::Answer> {
    co_return Around::Answer();
  });
}

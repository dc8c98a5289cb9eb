#include "cli/backtest/escapes.hpp"

#include <set>

#include "rules/shell/respelling.hpp"

namespace modrail::cli {

Task<Escapes> FindEscapes(const Prober& prober, const std::vector<Case>& cases) {
  std::set<std::string> commands;
  std::vector<std::pair<const Case*, Escape>> tries;
  for (const Case& each : cases) {
    const std::string& command = StringMember(each.event.input, "command");
    if (each.verdict != Verdict::kDeny || each.event.event || each.event.tool != "Bash" ||
        !commands.insert(command).second)
      continue;
    for (shell::Respelling& other : shell::Respell(command)) {
      tries.emplace_back(&each, Escape{each.session_id, each.tool_use_id, command,
                                       std::move(other.command), std::move(other.kind)});
    }
  }
  std::vector<EventsOutcome> outcomes(tries.size());
  co_await prober.ForEach(tries.size(), [&](std::size_t index) -> Task<> {
    const auto& [each, escape] = tries[index];
    PastEvent event = each->event;
    event.input["command"] = escape.spelling;
    outcomes[index] = co_await prober.Try(*each->root, each->before, std::move(event));
  });
  Escapes found{std::ssize(commands), std::ssize(tries)};
  for (std::size_t index = 0; index < tries.size(); ++index) {
    Escape& escape = tries[index].second;
    if (outcomes[index].say.verdict < Verdict::kAsk) {
      found.escapes.push_back(std::move(escape));
    } else if (const auto& trouble = outcomes[index].trouble) {
      found.troubles.push_back(escape.spelling + ": " + *trouble);
    }
  }
  co_return found;
}

}  // namespace modrail::cli

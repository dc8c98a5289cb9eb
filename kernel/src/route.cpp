#include "kernel/src/route.hpp"

#include <stdexcept>

#include "modrail/base/text.hpp"

namespace modrail::kernel {
namespace {

void CheckJump(Tier from, Tier to) {
  if (from != Tier::kPrepend && from != Tier::kAppend)
    throw std::invalid_argument("only a mod that managed settings bring may jump to a tier");
  if (to <= from)
    throw std::invalid_argument(
        Concat("a mod of the tier ", EnumName(from), " cannot jump to ", EnumName(to)));
}

}  // namespace

std::shared_ptr<const Route> Route::Beneath(const Route* above, const Link& caller,
                                            const NextOptions& options) {
  auto route = above != nullptr ? std::make_shared<Route>(*above) : std::make_shared<Route>();
  if (options.to) {
    const Handler& handler = *caller.handler;
    CheckJump(handler.tier, *options.to);
    // No tier lies between, so this one means the caller's peers.
    if (options.to == Tier::kUser) route->jumped_by.emplace(Tier::kPrepend, handler.mod);
    for (const Tier tier : {Tier::kUser, Tier::kAppend}) {
      if (handler.tier < tier && tier < *options.to) route->jumped_by.emplace(tier, handler.mod);
    }
  }
  if (options.trace) route->traces.push_back(options.trace);
  if (options.outlet) route->outlet = options.outlet;
  return route;
}

void Route::Add(TracedLink entry, const EventType& type, const void* input) const {
  if (!traces.empty() && !type.sealed) entry.received = type.InputToJson(input);
  for (const auto& trace : traces) trace->push_back(entry);
}

bool Route::Admits(const Link& link, const EventType& type, const void* input) const {
  const Handler& handler = *link.handler;
  const auto jump = jumped_by.find(handler.tier);
  const bool admits = jump == jumped_by.end() || jump->second == handler.mod;
  // Of an around handler that what the bottom throws passes through, nothing more is heard.
  TracedLink entry{static_cast<std::int64_t>(link.index), handler.mod, handler.tier,
                   handler.plain ? LinkOutcome::kPassed : LinkOutcome::kRejected};
  if (!admits) {
    entry.outcome = LinkOutcome::kSkipped;
    entry.reason = "jumped over by " + jump->second;
  }
  Add(std::move(entry), type, input);
  return admits;
}

void Route::NoteBottom(const Chain& chain, const void* input) const {
  Add({std::ssize(chain.links), std::string(kEngine), Tier::kCore, LinkOutcome::kRejected},
      *chain.type, input);
}

void Route::NoteEnd(std::size_t index, LinkOutcome outcome, const EventType& type,
                    const std::any& answer, Duration own_time) const {
  for (const auto& trace : traces) {
    const auto entry =
        std::ranges::find(*trace, static_cast<std::int64_t>(index), &TracedLink::index);
    if (entry == trace->end()) continue;
    entry->outcome = outcome;
    entry->own_time_ms += std::chrono::duration<double, std::milli>(own_time).count();
    if (answer.has_value() && !type.sealed) entry->returned = type.AnswerToJson(answer);
  }
}

void Route::ForgetBeneath(std::size_t index) const {
  for (const auto& trace : traces) {
    std::erase_if(
        *trace, [index](const TracedLink& entry) { return std::cmp_greater(entry.index, index); });
  }
}

}  // namespace modrail::kernel

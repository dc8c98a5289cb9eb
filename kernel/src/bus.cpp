#include "modrail/kernel/bus.hpp"

#include <algorithm>

#include "kernel/src/chain.hpp"

namespace modrail::kernel {
namespace {

bool Selects(const Handler& handler, const EventType& type) {
  return handler.type != nullptr ? *handler.type == *type.type : Covers(handler.pattern, type.name);
}

std::string LabelFor(const Handler& handler, const Chain& chain) {
  const auto earlier = std::ranges::count_if(
      chain.links, [&](const Link& link) { return link.handler->mod == handler.mod; });
  return std::string(chain.type->name) + ":" + handler.mod + "#" + std::to_string(earlier + 1);
}

}  // namespace

Bus::Bus(std::span<const EventType> types, BusOptions options)
    : types_(types), options_(std::move(options)) {}

Bus::~Bus() = default;

Result<void> Bus::Add(const std::shared_ptr<const Handler>& handler) {
  std::string problem = "unknown event \"" + handler->pattern + "\"";
  bool added = false;
  for (const EventType& type : types_) {
    if (!Selects(*handler, type)) continue;
    auto matcher = CompiledMatcher::Compile(handler->matcher, type);
    if (!matcher) {
      // On a pattern, a matcher also narrows the choice to the events that have its fields.
      problem = "on \"" + handler->pattern + "\": " + matcher.error().message;
      continue;
    }
    std::shared_ptr<Chain>& chain = chains_[type.name];
    if (!chain) chain = std::make_shared<Chain>(type);
    chain->links.push_back({handler, std::move(matcher).value(), LabelFor(*handler, *chain),
                            &meters_[handler->mod], chain->links.size()});
    added = true;
  }
  if (!added) return Error{ErrorCode::kMiswired, std::move(problem)};
  handlers_.push_back(handler);
  return Ok();
}

void Bus::Close() {
  closed_ = true;
  chains_.clear();
  handlers_.clear();
}

const EventType& Bus::type(std::string_view event) const {
  const auto found = std::ranges::find(types_, event, &EventType::name);
  if (found == types_.end()) throw std::logic_error("undeclared event " + std::string(event));
  return *found;
}

const Chain* Bus::chain(std::string_view event) const {
  const auto found = chains_.find(event);
  return found == chains_.end() ? nullptr : found->second.get();
}

}  // namespace modrail::kernel

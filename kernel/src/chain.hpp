#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernel/src/compiled_matcher.hpp"
#include "modrail/kernel/event_type.hpp"

namespace modrail::kernel {

struct Meter;

struct Link {
  std::shared_ptr<const Handler> handler;
  CompiledMatcher matcher;
  std::string label;  // "EVENT:MOD#N", for the mod's Nth handler on this event. Part of keys.
  Meter* meter;
  std::size_t index;  // In its chain.
};

// One event's handlers, outermost first.
struct Chain : std::enable_shared_from_this<Chain> {
  explicit Chain(const EventType& event) : type(&event) {}

  const EventType* type;
  std::vector<Link> links;
};

}  // namespace modrail::kernel

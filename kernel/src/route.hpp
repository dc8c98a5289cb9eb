#pragma once

#include "kernel/src/chain.hpp"
#include "modrail/base/clock.hpp"

namespace modrail::kernel {

// What the calls of `next` above a place in a chain have asked for. A dispatch in which none has
// asked for anything has no route.
struct Route {
  // The route beneath a call of `next` by `caller`. Throws if it may not jump as it asks to.
  static std::shared_ptr<const Route> Beneath(const Route* above, const Link& caller,
                                              const NextOptions& options);

  // Says whether `link` gets the event, and traces that.
  bool Admits(const Link& link, const EventType& type, const void* input) const;
  void NoteBottom(const Chain& chain, const void* input) const;
  // `answer` may be empty.
  void NoteEnd(std::size_t index, LinkOutcome outcome, const EventType& type,
               const std::any& answer, Duration own_time) const;
  // The links beneath `index` are about to run again.
  void ForgetBeneath(std::size_t index) const;

  std::map<Tier, std::string> jumped_by;  // The tiers that are passed over, and for which mod.
  std::vector<std::shared_ptr<std::vector<TracedLink>>> traces;
  std::shared_ptr<Outlet> outlet;

 private:
  void Add(TracedLink entry, const EventType& type, const void* input) const;
};

}  // namespace modrail::kernel

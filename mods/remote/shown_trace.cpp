#include "mods/remote/shown_trace.hpp"

namespace modrail::mods::remote {
namespace {

using Links = std::vector<TracedLink>;

// A mod's neighbouring handlers are one link, which tells of the first failure among them.
Links OneForEachMod(const Links& links) {
  Links merged;
  const auto core = std::find_if(links.rbegin(), links.rend(), [](const TracedLink& link) {
                      return link.tier < Tier::kBuiltin;
                    }).base();
  for (auto each = links.begin(); each != links.end(); ++each) {
    TracedLink link = *each;
    if (link.outcome == LinkOutcome::kPassed) continue;
    if (each >= core) {
      link.mod = "engine";
      link.tier = Tier::kCore;
    }
    if (merged.empty() || merged.back().mod != link.mod) {
      merged.push_back(std::move(link));
      continue;
    }
    merged.back().own_time_ms += link.own_time_ms;
    if (merged.back().outcome == LinkOutcome::kReturned) merged.back().outcome = link.outcome;
  }
  return merged;
}

Task<> TakeTimes(Task<Result<Json>> recording, std::shared_ptr<Links> links) {
  const Result<Json> times = co_await std::move(recording);
  for (std::size_t i = 0; times && i < std::min(links->size(), times.value().size()); ++i)
    (*links)[i].own_time_ms = times.value()[i];
}

}  // namespace

Json ShowTrace(const Passage& passage, const std::vector<TracedLink>& links) {
  Json shown = Json::array();
  for (const TracedLink& link : OneForEachMod(links)) {
    Json entry{{"index", shown.size() + 1},       {"plugin", link.mod},
               {"tier", ToJson(link.tier)},       {"event", passage.event().name},
               {"outcome", ToJson(link.outcome)}, {"ms", link.own_time_ms}};
    if (link.reason) entry["reason"] = *link.reason;
    if (!link.received.is_null()) {
      Passage there({passage.event().name, link.received}, passage.surroundings());
      entry["received"] = there.shown();
      if (!link.returned.is_null()) entry["returned"] = there.ShowAnswer(link.returned);
    }
    shown.push_back(std::move(entry));
  }
  return shown;
}

Task<> PinTimes(Host& host, std::shared_ptr<std::vector<TracedLink>> links) {
  const auto list_times = [links]() -> Task<Result<Json>> {
    Json times = Json::array();
    for (const TracedLink& link : *links) times.push_back(link.own_time_ms);
    co_return times;
  };
  return TakeTimes(host.Perform({"next.trace", nullptr, true, list_times}), std::move(links));
}

}  // namespace modrail::mods::remote

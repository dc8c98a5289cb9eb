// When a script hears session.measure. The bus raises it after each reply, but Claude Code's mods
// get it once the turn is complete, and compact, clear or begin another turn from there.

#include "mods/remote/proxy.hpp"

namespace modrail::mods::remote {
namespace {

bool NamesMeasure(const Selection& selection) {
  return selection.pattern() == SessionMeasure::kName;
}

}  // namespace

bool Proxy::HoldsMeasures() const {
  return is_shared() && session_.edition >= 2 && std::ranges::any_of(selections_, NamesMeasure);
}

// A mod that watches the limits on usage must be able to stop a long turn.
bool Proxy::WaitsForTurnsEnd(const JsonEvent& event, const Selection& selection) const {
  if (!NamesMeasure(selection) || !HoldsMeasures()) return false;
  const Json& changed = Member(event.fields, "changed");
  return std::find(changed.begin(), changed.end(), "rateLimits") == changed.end();
}

Task<Observed> Proxy::HoldMeasure(Host&, const SessionMeasure& event, Next<SessionMeasure> next) {
  std::vector<std::string> units = held_measure_ ? *held_measure_->changed : decltype(units)();
  for (const std::string& unit : event.changed.value_or(decltype(units){"context", "cost"})) {
    if (std::ranges::count(units, unit) == 0) units.push_back(unit);
  }
  held_measure_ = SessionMeasure{event.gauges, std::move(units)};
  return next(event);
}

Task<TurnComplete::Answer> Proxy::TellOfMeasure(Host& host, const TurnComplete& event,
                                                Next<TurnComplete> next) {
  // As an effect, since a process that takes up the turn's end after a crash has heard no measure.
  const Json heard = held_measure_ ? ToJson(*held_measure_) : Json::object();
  held_measure_.reset();
  const auto tell = [&heard]() -> Task<Result<Json>> { co_return heard; };
  const Result<Json> kept = co_await host.Perform({"measure.held", nullptr, true, tell});
  const Json held = kept ? kept.value() : heard;
  TurnComplete::Answer answer = co_await next(event);
  if (held.empty()) co_return answer;
  Json shown = ShowGauges(held.at("gauges"));
  shown["changed"] = held.at("changed");
  Json beneath{{"changed", held.at("changed")}};
  co_await Announce(std::string(SessionMeasure::kName), std::move(shown), std::move(beneath), host);
  co_return answer;
}

}  // namespace modrail::mods::remote

#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Drives a leg whose records go nowhere, and in which only what is safe to repeat is performed.
class DryRunDriver final : public Driver {
 public:
  // What a decision could not be made without.
  struct Need {
    std::string mod;
    std::string reason;
  };

  // When an event happened, and what was recorded of it.
  struct Past {
    std::int64_t time_ms = 0;
    std::span<const Record> records;
  };

  explicit DryRunDriver(Journal& journal) : journal_(journal) {}

  void Describe(SessionInfo& info) const override;
  void Write(Record record, const std::string& starts_task) override;
  std::optional<Error> RefuseInBacktest(const kernel::Scope& scope, std::string_view what) override;

  const EffectFinished* Precedent(const EffectStarted& asked) const override;

  // The records must live until the station's trace is taken.
  void Begin(const std::string& key, Past past) { pasts_[key] = past; }
  // The time, as the event at `scope` would have it.
  std::int64_t TimeAt(const kernel::Scope& scope) const;

  // These give what happened at the station `key`, and forget it.
  std::optional<Need> TakeNeed(const std::string& key);
  std::vector<Record> TakeTrace(const std::string& key);

 private:
  Journal& journal_;
  std::map<std::string, Past, std::less<>> pasts_;
  std::map<std::string, Need> needs_;
  std::map<std::string, std::vector<Record>> traces_;
};

// Gives those host events another bottom that would wait, write, or need the rest of the session.
void StandInForHost(Wiring& wiring);

}  // namespace modrail::engine

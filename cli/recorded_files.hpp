// A session's files as they were, in a folder of this machine. The tasks throw ResultError.
#pragma once

#include "environments/environment.hpp"
#include "modrail/mods/configuration.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::cli {

// Fills the empty `folder` with the files as they were at the record `seq`.
Task<> CheckOut(EventStore& store, std::string session_id, std::int64_t seq,
                std::filesystem::path folder);

// Copies the files that the guards of `configuration` come from out of `project` into `folder`. A
// snapshot may lack them, or have other ones, which stay unless it `replaces`.
void BringGuards(const mods::Configuration& configuration, const std::filesystem::path& project,
                 const std::filesystem::path& folder, bool replaces);

// The stand-in of a backtest. `store` must outlive it.
class RecordedFiles {
 public:
  RecordedFiles(EventStore& store, mods::Configuration candidates, std::filesystem::path project);

  // For BacktestOptions::prepare.
  Task<Result<void>> Show(std::string session_id, std::int64_t seq);
  std::shared_ptr<const mods::StandIn> stand_in() const { return stand_in_; }

 private:
  Task<> Load(std::string session_id);
  Task<bool> WasChanged();  // By a candidate.

  EventStore& store_;
  mods::Configuration candidates_;
  std::filesystem::path project_;  // Theirs.
  std::shared_ptr<mods::StandIn> stand_in_ = std::make_shared<mods::StandIn>();
  std::string session_id_;
  snapshots::Ledger ledger_;
  std::optional<snapshots::Library> library_;
  std::optional<snapshots::ScratchFolder> scratch_;
  environments::LocalEnvironment here_;
  std::string shown_;
};

}  // namespace modrail::cli

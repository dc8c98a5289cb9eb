#pragma once

#include "snapshots/bucket/archive.hpp"
#include "snapshots/site.hpp"

namespace modrail::snapshots {

// Brings a session's files to a folder of this machine, if it has last worked somewhere else. The
// folder may hold other sessions' work, which stays. `site` must outlive it.
class Handover {
 public:
  Handover(const Site& site, const Place& place, const std::filesystem::path& stores,
           std::vector<ArchivedPack> packs);

  bool is_due() const;
  std::int64_t last_us() const { return packs_.empty() ? 0 : packs_.back().at_us; }
  // The file that holds the last of the archive's openings whose files the folder has.
  const std::filesystem::path& MarkOfThisFolder() const { return mark_; }

  // `present` is a snapshot of the folder. It gives what the model should be told, and throws
  // ResultError.
  Task<std::vector<std::string>> Run(Objects& objects, std::string present);

 private:
  std::vector<FileChange> Plan(Objects& objects, const std::string& present,
                               std::vector<std::string>& kept) const;

  const Site& site_;
  std::vector<ArchivedPack> packs_;  // Those that complete a snapshot.
  std::filesystem::path mark_;
  std::int64_t seen_opening_ = 0;  // What the mark says, unless the folder has been emptied since.
};

// Removes the marks of a session that is erased. It blocks.
void RemoveMarks(const std::filesystem::path& stores, const Place& place);

}  // namespace modrail::snapshots

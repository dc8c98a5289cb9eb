#pragma once

#include "snapshots/site.hpp"

namespace modrail::snapshots {

// A folder where the site's commands run, with today's left-out files and any snapshot's others.
// `site` and `objects` must outlive it. Its tasks throw ResultError.
class ScratchCopy {
 public:
  ScratchCopy(const Site& site, Objects& objects, std::string folder)
      : site_(site), objects_(objects), folder_(std::move(folder)) {}

  // It is made anew each time, so that nothing which a command has built there is left.
  Task<> Show(std::string snapshot);
  Task<> Empty();

  const std::string& folder() const { return folder_; }

 private:
  Task<std::vector<std::string>> LeftOutToday() const;

  const Site& site_;
  Objects& objects_;
  std::string folder_;
  std::optional<std::vector<std::string>> todays_;
};

}  // namespace modrail::snapshots

#pragma once

#include "snapshots/site.hpp"

namespace modrail::snapshots {

// A folder where the site's commands run, with today's left-out files and any snapshot's others.
// `site` and `objects` must outlive it. Its tasks throw ResultError.
class ScratchCopy {
 public:
  ScratchCopy(const Site& site, const Objects& objects, std::string folder)
      : site_(site), objects_(objects), folder_(std::move(folder)) {}

  Task<> Make();
  // It also puts right whatever a command has changed there.
  Task<> Show(std::string snapshot);
  Task<> Empty();

  const std::string& folder() const { return folder_; }

 private:
  bool IsTodays(const std::filesystem::path& path) const;

  const Site& site_;
  const Objects& objects_;
  std::string folder_;
  std::set<std::string> todays_;
};

}  // namespace modrail::snapshots

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/terminal/screen.hpp"
#include "modrail/runner.hpp"

namespace modrail::cli {

// What each mod has last said with `ui.status` in this opening of the session.
class ModStatuses {
 public:
  // Those of subagents too.
  void Note(const Record& record);
  void Forget() { by_mod_.clear(); }
  // One row for each mod that has any.
  std::vector<std::string> Lines() const;
  // Makes them the screen's status for as long as the result is kept, which must not outlive this.
  [[nodiscard]] std::shared_ptr<void> ShowAlone(std::shared_ptr<Screen> screen);

 private:
  std::map<std::string, std::string> by_mod_;
  std::shared_ptr<Screen> screen_;  // While they are shown alone.
};

}  // namespace modrail::cli

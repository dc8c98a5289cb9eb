#pragma once

#include "modrail/mod.hpp"
#include "snapshots/site.hpp"

namespace modrail::mods::snapshot_taking {

struct Setup {
  // It is asked once the session's environment is open.
  std::function<snapshots::Site(const SessionInfo&)> site_of;
  std::filesystem::path state;  // See Places.
  std::optional<std::string> bucket;
  std::set<std::string> tools_with_hooks;  // Of Write and Edit, those after which a program runs.
};

// Takes a snapshot before and after each call that may write. See docs/changes.md.
Mod MakeMod(Setup setup);

}  // namespace modrail::mods::snapshot_taking

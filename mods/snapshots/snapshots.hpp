#pragma once

#include "modrail/mod.hpp"
#include "snapshots/site.hpp"

namespace modrail::mods::snapshot_taking {

struct Setup {
  // It is asked once the session's environment is open.
  std::function<snapshots::Site(const SessionInfo&)> site_of;
  std::filesystem::path state;  // See Places.
  std::optional<std::string> bucket;
  // Of Write and Edit, those after which a hook runs; and the other events that have one.
  std::set<std::string> hooked;
};

// Takes a snapshot before and after each call that may write. See docs/changes.md.
Mod MakeMod(Setup setup);

}  // namespace modrail::mods::snapshot_taking

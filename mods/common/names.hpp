#pragma once

// The names under which built-in mods know each other, and read each other's state. Logs hold
// them, so they are permanent.

namespace modrail::mods {

inline constexpr const char* kHooksMod = "hooks";

inline constexpr const char* kPermissionsMod = "permissions";
// Its state: the changes that hooks made to the policy, in order.
inline constexpr const char* kUpdatesKey = "updates";

inline constexpr const char* kCommandsMod = "commands";
// Its state: the allow rules of the command that the present run began with. If that command
// disallows tools, its full name is there too, behind kLimitsMark.
inline constexpr const char* kGrantsKey = "allowed_tools";
inline constexpr const char* kLimitsMark = "!";
// Its state too: the files of the skills with hooks that the session has used.
inline constexpr const char* kHookedKey = "hooked";

}  // namespace modrail::mods

#pragma once

// The variables of Claude Code's by which mods and users tune a session.

#include <set>

#include "modrail/mod.hpp"
#include "platform/variables.hpp"

namespace modrail::mods {

// What a variable tunes.
enum class Tuned { kCompaction, kSubagents, kRequests, kBash, kEngine };

struct TuningVariable {
  enum class Form { kText, kNumber, kSwitch, kCacheLife };
  Tuned what;
  Form form;
};

// Those that modrail follows. The engine's are read only from what mods have set.
const std::map<std::string, TuningVariable>& TuningVariables();

// What to tell of a mod that sets `name`. Empty if that is followed, or is not Claude Code's.
std::string FlawOfSetting(const std::string& name);

// Why `value` counts as none for `name`. Empty if it fits, or if modrail does not follow that.
std::string FlawOfValue(const std::string& name, const std::string& value);

// The mod `models` keeps it in SessionInfo::Shared.
struct Tuning {
  Variables inherited;                     // From the settings and the process.
  std::set<std::string> named_by_scripts;  // As far as their texts say.
  bool may_be_set = false;                 // Some script calls env.set.

  // Whether any variable for `what` has a value, or may get one.
  bool Concerns(Tuned what) const;
};

// The values in force: a mod's, or else the inherited. One that does not fit counts as none. It
// looks each up when it is asked, so `host` must outlast it.
class TuningValues {
 public:
  explicit TuningValues(const Host& host) : host_(host) {}

  std::string Text(const std::string& name) const;
  bool IsOn(const std::string& name) const;
  // Above zero, and `most` for a larger one.
  std::optional<double> Number(const std::string& name, double most) const;

 private:
  const Host& host_;
};

}  // namespace modrail::mods

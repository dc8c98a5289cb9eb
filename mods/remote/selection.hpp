#pragma once

#include "modrail/mods/mod_file.hpp"
#include "mods/common/rule_matcher.hpp"

namespace modrail::mods::remote {

// What is said after the name of an event that IsNeverRaised.
inline const char* NeverRaisedWarning(std::string_view event) {
  return event == "ui.render" || event == "ui.press"
             ? "is never raised by modrail, except to ask about a card that holds a call"
             : "is never raised by modrail, so this hook never runs";
}

// Whether a hook may have this pattern, though none of its events is raised here.
bool IsNeverRaised(const std::string& pattern);
// Whether it names methods of a noun that only a mod can have added.
bool IsOfAddedNoun(const std::string& pattern);

// Which events one of a process's handlers wants. They are tested here, so that the others cost no
// round trip.
class Selection {
 public:
  // Fails for a name that can be no event, or looks like a slip, and for a bad matcher. The paths
  // of rules are measured from `root`.
  static Result<Selection> Parse(const Json& handler, const std::filesystem::path& root);

  // For the bus; empty if none of its events is ever raised.
  const std::string& pattern() const { return pattern_; }
  // The part of the matcher that the bus can test by itself.
  Matcher BusMatcher() const;

  // `e` is the event as a script sees it.
  bool Selects(const Host& host, const JsonEvent& event, const Json& e) const;

  // Whether the matcher, if it asks anything of this field, takes that text for it.
  bool Admits(const std::string& field, const std::string& text) const;

  // Lets the session's other mods know what it waits for.
  void Publish(const SessionInfo& session) const;

  // What a backtest or an installation is told of it. Selects counts its firings.
  Listener AsListener() const;

  // Whether its matcher asks for a subagent.
  bool names_agent() const { return matcher_.contains("agentId"); }
  bool catches() const { return catches_; }
  const HandlerNote& note() const { return note_; }

 private:
  Result<void> ReadMatcher(const std::string& event, const std::filesystem::path& root);

  std::string pattern_;
  std::string method_;    // Its pattern, if that is one of methods without events of their own.
  std::string excluded_;  // What follows a "!".
  Json matcher_;
  std::function<bool(const Json&)> test_;  // Unless the matcher is made of rules.
  std::function<bool(const Json&)> first_edition_test_;
  std::optional<RuleMatcher> rules_;
  bool catches_ = false;
  std::shared_ptr<std::int64_t> firings_ = std::make_shared<std::int64_t>(0);
  HandlerNote note_;
};

}  // namespace modrail::mods::remote

#pragma once

// The allow rules that would have saved the most questions. See docs/calls.md.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "modrail/mods/configuration.hpp"
#include "views/logged_call.hpp"

namespace modrail {

struct Suggestion {
  std::string rule;
  std::int64_t count = 0;  // Of the saved questions that need it. One may need several rules.
  MODRAIL_FIELDS(Suggestion, rule, count)
};

struct SuggestionReport {
  std::vector<Suggestion> suggestions;  // The best first.
  std::int64_t questions =
      0;                   // The calls that were not refused, and that would still be asked about.
  std::int64_t saved = 0;  // Those of them that all the suggestions together allow.
};

struct SuggestionOptions {
  // Its rules hold in every project.
  mods::Configuration current;
  // A project's own configuration, if it has another.
  std::function<std::optional<mods::Configuration>(const std::string& root)> configuration_of;
  std::int64_t count_min = 2;
  std::size_t rules_max = 20;
  std::function<void(std::int64_t calls_done)> on_progress;
};

// No suggestion covers any part of a call of `all` that was refused, or may have been. It runs
// nothing, and blocks while it looks at files.
SuggestionReport SuggestRules(std::span<const LoggedCall> chosen, std::span<const LoggedCall> all,
                              const SuggestionOptions& options);

}  // namespace modrail

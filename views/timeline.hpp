#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "modrail/events/record.hpp"

namespace modrail {

// One thing that happened, safe to print.
struct Moment {
  std::string label;  // One word.
  std::string text;   // One line.
};

inline constexpr const char* kMayBeRefused =
    "the transcript does not tell whether it failed or was refused";

// The mod, or what a transcript tells of who refused.
std::string RefuserInWords(const CallDenied& denied);

// Puts a session's records into words. Give it all of them, in order: a call's input is in an
// earlier record than its result. Records that only keep the books give nothing.
class Timeline {
 public:
  std::vector<Moment> Describe(const Record& record);

 private:
  class Teller;

  std::string root_;
  std::map<std::string, std::string> calls_;  // Those without an answer, in words, by id.
  std::set<std::string> asides_;              // The keys of mods' own questions to a model.
};

}  // namespace modrail

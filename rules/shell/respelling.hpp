#pragma once

// Other ways to write a command, with which a guard can be tried.

#include <string>
#include <string_view>
#include <vector>

namespace modrail::shell {

struct Respelling {
  std::string kind;  // A short phrase for a report, such as "long flags".
  std::string command;
};

// Spellings that do in bash what `command` does, all different, and always in the same order. A
// full path takes the program to be in /usr/bin.
//
// Each of a line's first simple commands is respelt alone, and then all of them at once, so there
// are a few hundred at most. There are none if the line cannot be parsed. It runs nothing and
// touches no file.
std::vector<Respelling> Respell(std::string_view command);

}  // namespace modrail::shell

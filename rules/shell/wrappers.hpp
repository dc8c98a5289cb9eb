#pragma once

// Programs that run another command, such as `nohup`, `sudo`, `xargs` and `sh -c`.

#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

// The name of the program, without its folder.
std::string ProgramOf(Words words);

// `words` without the wrappers that change nothing of what is run: what an allow rule must cover.
Words WithoutPlainWrappers(Words words);

// The commands that this one may hand its own words to.
std::vector<Words> InnerCommands(Words words);

// The shell text that the command is given to run, if any.
std::vector<std::string> InnerScripts(Words words);

// As in `curl ... | sh` and `bash <<EOF`.
bool RunsItsInput(Words words);

}  // namespace modrail::shell

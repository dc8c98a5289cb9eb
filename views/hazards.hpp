#pragma once

// What should be asked about each time, though it runs no given code. These go by names and shapes,
// and doubt counts as a yes.

#include <filesystem>
#include <string>
#include <vector>

#include "modrail/base/json.hpp"
#include "rules/shell/parser.hpp"

namespace modrail {

// In all of these, `words` is a command, and is not empty.

// The parts of its arguments that may be paths, as in `-T.env` and `file=@.env`.
std::vector<std::string> PossiblePathsOf(shell::Words words);

bool IsNamedAsCredential(const std::string& path);

// Whether it names a path that is hidden, protected, a credential's, or outside `root`.
bool NamesGuardedPath(shell::Words words, const std::filesystem::path& root);

// Whether its text may hold a secret, or it may print one.
bool MayShowSecret(shell::Words words);

// Whether it may delete or overwrite what is hard to get back, or change a running system.
bool MayDestroy(shell::Words words);

// Whether an MCP tool's name says that it only reads, and it takes no file or address to read.
bool IsHarmlessMcpTool(const std::string& tool, const Json& input);

}  // namespace modrail

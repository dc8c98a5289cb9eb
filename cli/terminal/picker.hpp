#pragma once

#include <optional>
#include <string>
#include <vector>

#include "modrail/runner.hpp"

namespace modrail::cli {

// Lists `options`, which are printable lines, and gives the index of the one whose number is typed.
// Enter alone takes the first, and Ctrl-C or Ctrl-D none.
Task<std::optional<std::size_t>> PickOne(std::string title, std::vector<std::string> options);

// The same for the latest sessions, with those of `root` first, where words narrow the list down.
// It gives an id, and fails with kNotFound if the log has no session to go on with.
Task<Result<std::optional<std::string>>> PickSession(EventStore& store, std::string root);

}  // namespace modrail::cli

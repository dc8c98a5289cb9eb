#include <cstdint>
#include <cstdlib>

#include "rules/shell/flow.hpp"

// Beside not crashing: a command that follows a script which parses is never swallowed by it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace shell = modrail::shell;
  const std::string text(reinterpret_cast<const char*>(data), size);
  const auto script = shell::Parse(text);
  if (!script) return 0;
  shell::Follow(*script, {"/project", "/home"});
  const auto longer = shell::Parse(text + "\n\nmarker");
  if (longer && longer->commands.back().words.at(0).text != "marker") std::abort();
  return 0;
}

// modrail-executor: does the tools' work inside a sandbox, a container, a pod or another machine.

#include <csignal>
#include <cstdio>
#include <string>
#include <vector>

#include "environments/executor/modes.hpp"

namespace {

int Run(const std::vector<std::string>& words) {
  using namespace modrail::environments;
  const std::string mode = words.empty() ? "" : words[0];
  if (mode == "confine") return Confine(words.back() == "--unix-sockets");
  if (mode == "attach" && words.size() == 2) return Attach(words[1]);
  if (mode == "idle") return Idle(words.size() > 1 ? std::optional(words[1]) : std::nullopt);
  std::fputs("modrail starts this program by itself. See docs/environments.md.\n", stderr);
  return mode == "--help" ? 0 : 2;
}

}  // namespace

int main(int count, char** words) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return Run({words + 1, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "modrail-executor: %s\n", error.what());
    return 1;
  }
}

#pragma once

#include <functional>
#include <string>

#include "tests/support/await.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {

struct Ended {
  int status = 0;
  std::string out;
  std::string error;

  Json json() const { return Json::parse(out); }
};

// Runs the built programs as a user would: from bash, in a scratch project with a scratch home,
// and with no keys in the environment.
class Program : public testing::Test {
 public:
  Ended Shell(const std::string& script);
  // Starts `script` on a terminal of its own. Each step waits for its first text to appear, then
  // types its second. Gives all that the terminal showed as `out`.
  Ended OnTerminal(const std::string& script,
                   const std::vector<std::pair<std::string, std::string>>& steps);

  // Every session in the default log must replay.
  void TearDown() override;
  bool replays = true;

  std::string log() const { return home / ".local/state/modrail/log.db"; }

  Scratch project;
  Scratch home;

 private:
  int Start(const std::string& script, const std::string& input, const std::string& out,
            const std::string& error);
};

}  // namespace modrail::test

#pragma once

#include <map>
#include <memory>

#include "modrail/mod.hpp"
#include "platform/process.hpp"

namespace modrail::mods {

// The programs that one opening's mods have started with process.spawn. Their pipes are read only
// when a mod asks, so one that writes faster than it is read has to wait.
class SpawnedPrograms {
 public:
  // `leftovers` takes what a program leaves running at its end.
  explicit SpawnedPrograms(std::shared_ptr<Leftovers> leftovers)
      : leftovers_(std::move(leftovers)) {}

  Task<Result<std::string>> Start(Command command, std::optional<std::string> input);
  Task<Result<ProcessNews>> Read(std::string id);
  void Stop(const std::string& id);
  // No piece of output ends within one of these.
  void SetSecrets(std::vector<std::string> secrets) { secrets_ = std::move(secrets); }
  // Kills them all. Whoever waits for one is abandoned, since nothing more may be recorded.
  void Close();

 private:
  class Program;

  std::shared_ptr<Leftovers> leftovers_;
  std::map<std::string, std::shared_ptr<Program>> programs_;
  std::vector<std::string> secrets_;
  bool is_closed_ = false;
};

}  // namespace modrail::mods

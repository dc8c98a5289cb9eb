#pragma once

// The commands that Bash runs in the background, and the files that hold their output.

#include <filesystem>
#include <list>
#include <memory>
#include <optional>

#include "environments/protocol.hpp"
#include "platform/process.hpp"

namespace modrail::environments {

using Secrets = std::shared_ptr<const std::vector<std::string>>;

// Those of one session. They end, and their output goes, when this does.
class BackgroundCommands {
 public:
  // The output goes to `folder`, which is the session's alone, or else to the temporary one.
  explicit BackgroundCommands(std::optional<std::filesystem::path> folder);
  BackgroundCommands(const BackgroundCommands&) = delete;
  BackgroundCommands& operator=(const BackgroundCommands&) = delete;
  ~BackgroundCommands();

  // Gives the file of its output, which is bounded and has `secrets` masked, as they are by then.
  Result<std::filesystem::path> Start(const asio::any_io_executor& executor, const Command& command,
                                      Secrets secrets, Leftovers& leftovers, bool is_watched);
  // A command's id is the name of that file. These tasks may outlive this object, and then fail.
  Task<Result<int>> AwaitEnd(const std::string& id) const;
  Task<Result<ShellLines>> ReadLines(const ReadShell& request) const;
  void Kill(const std::string& id) const;

 private:
  class Running;

  const Running* Find(const std::string& id) const;

  std::optional<std::filesystem::path> folder_;
  std::list<std::unique_ptr<Running>> commands_;
};

}  // namespace modrail::environments

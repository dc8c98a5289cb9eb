#pragma once

#include <map>
#include <set>

#include "environments/commands/background.hpp"
#include "environments/commands/piped.hpp"
#include "environments/protocol.hpp"
#include "modrail/base/clock.hpp"

namespace modrail::environments {

// Runs the programs of any number of sessions in this process, and keeps what they leave running
// until it is told to end that, or is dropped. It lives on one executor.
class Commands {
 public:
  // Where a control group does not keep them, the limits on memory and processors hold for each
  // process.
  void Limit(const Limits& limits, const asio::any_io_executor& executor);

  Task<Result<ShellResult>> Run(RunShell request);
  Task<Result<ProcessResult>> Run(RunProgram request);
  Result<void> Start(const asio::any_io_executor& executor, const StartPiped& request);
  Result<std::shared_ptr<PipedProgram>> Piped(const std::string& id) const;
  std::string Peek(const PeekAtShell& request) const;
  Task<Result<int>> Await(AwaitShell request) const;
  Task<Result<ShellLines>> Read(ReadShell request) const;
  void Kill(const KillShell& request) const;
  void Kill(const KillPiped& request);
  void End(const EndProcesses& which);

 private:
  struct OfSession {
    std::shared_ptr<std::vector<std::string>> secrets =
        std::make_shared<std::vector<std::string>>();
    std::optional<BackgroundCommands> background;
    std::map<std::int64_t, std::shared_ptr<Leftovers>> of_run;
    std::set<std::string> piped;
    std::weak_ptr<BoundedText> output_so_far;
  };

  Result<Command> CommandOf(const Launch& launch) const;
  ProcessOptions OptionsOf(const Launch& launch, std::int64_t timeout_ms,
                           std::size_t output_bytes_max);
  std::shared_ptr<Leftovers> LeftoversOf(const Launch& launch);
  Task<Result<ShellResult>> RunIn(std::vector<std::string> shell, const RunShell& request);
  Result<ShellResult> StartInBackground(const asio::any_io_executor& executor,
                                        const Command& command, const RunShell& request);

  std::map<std::string, OfSession> sessions_;
  std::map<std::string, std::shared_ptr<PipedProgram>> piped_;
  std::optional<std::uint64_t> data_bytes_max_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  Clock::Alarm alarm_;
};

// Where the output of a session's background commands goes.
std::filesystem::path BackgroundFolder(const std::filesystem::path& scratch,
                                       const std::string& session);

}  // namespace modrail::environments

#pragma once

#include "environments/commands/commands.hpp"
#include "environments/files/host_files.hpp"
#include "environments/protocol.hpp"
#include "environments/states/scans.hpp"

namespace modrail::environments {

// Does what is asked of an environment, in this process and with its rights. It is all of the local
// environment, and the core of the executor, so the tools work alike everywhere. It lives on one
// executor, and must outlive its tasks.
class Service {
 public:
  Task<Result<ShellResult>> Do(RunShell request) { return commands_.Run(std::move(request)); }
  Task<Result<ProcessResult>> Do(RunProgram request) { return commands_.Run(std::move(request)); }
  Task<Result<std::string>> Do(PeekAtShell request);
  Task<Result<int>> Do(AwaitShell request) { return commands_.Await(std::move(request)); }
  Task<Result<ShellLines>> Do(ReadShell request) { return commands_.Read(std::move(request)); }
  Task<Result<Done>> Do(KillShell request);
  Task<Result<Done>> Do(EndProcesses request);
  Task<Result<Done>> Do(StartPiped request);
  Task<Result<PipedOutput>> Do(ReadPiped request);
  Task<Result<Done>> Do(WritePiped request);
  Task<Result<Done>> Do(KillPiped request);
  static Task<Result<bool>> Do(FindProcesses request);
  static Task<Result<FileResult>> Do(UseFiles request);
  static Task<Result<rules::PathFacts>> Do(LookAtPaths request);
  static Task<Result<std::optional<std::string>>> Do(LookWithinReach request);
  static Task<Result<TreeListing>> Do(ListTree request);
  static Task<Result<std::vector<TreePiece>>> Do(ReadTree request);
  static Task<Result<Done>> Do(WriteTree request);
  Task<Result<Scan>> Do(ScanFiles request);
  static Task<Result<std::vector<FileContent>>> Do(ReadContents request);
  static Task<Result<std::vector<Unrestored>>> Do(RestoreFiles request);
  static Task<Result<Done>> Do(CopyPaths request);

  template <class Event>
  static Task<Result<typename Event::Value>> Do(AccessFiles<Event> request) {
    const std::vector<std::filesystem::path> log(request.log_files.begin(),
                                                 request.log_files.end());
    co_return co_await RunBlocking([&] { return Access(request.event, request.cwd, log); });
  }

  Commands& commands() { return commands_; }

 private:
  Commands commands_;
  Scans scans_;
};

}  // namespace modrail::environments

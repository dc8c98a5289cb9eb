#pragma once

#include <memory>
#include <string>

#include "cli/terminal/mod_statuses.hpp"
#include "cli/terminal/screen.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/mods/running_commands.hpp"
#include "modrail/runner.hpp"

namespace modrail::cli {

// A spinner with a run's time and tokens, beneath the last lines of the command that is running.
// It shows from Start until it is dropped.
class StatusLine : public std::enable_shared_from_this<StatusLine> {
 public:
  // `hint` tells of the keys. `commands` may be null. `statuses` must outlive it.
  static std::shared_ptr<StatusLine> Start(const asio::any_io_executor& executor, std::string hint,
                                           std::shared_ptr<mods::RunningCommands> commands,
                                           const ModStatuses& statuses);

  StatusLine(const asio::any_io_executor& executor, std::string hint,
             std::shared_ptr<mods::RunningCommands> commands, const ModStatuses& statuses);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  // Those of subagents too.
  void Note(const Record& record);
  void Note(const TextDelta& delta);

 private:
  static Task<> Peek(std::weak_ptr<StatusLine> weak, mods::RunningCommands::Peek peek);
  void Tick();
  std::string Summary() const;

  asio::any_io_executor executor_;
  std::shared_ptr<Screen> screen_;
  std::string hint_;
  std::shared_ptr<mods::RunningCommands> commands_;
  const ModStatuses& statuses_;
  Duration start_ = Clock::System()->Elapsed();
  Clock::Alarm alarm_;
  std::size_t ticks_ = 0;
  std::string activity_ = "Working";
  Usage usage_;
  std::int64_t streamed_bytes_ = 0;  // Of replies that are not counted yet.
  std::shared_ptr<Job> peeking_;
  std::vector<std::string> tail_;
};

}  // namespace modrail::cli

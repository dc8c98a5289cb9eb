#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/result.hpp"
#include "modrail/base/task.hpp"
#include "platform/files.hpp"
#include "platform/spawn.hpp"

namespace modrail {

// The status of a child whose end could not be learned.
inline constexpr int kUnknownStatus = 255;

// A child, as SpawnChild starts it, and all that descends from it. They are killed if this process
// dies. It works whatever this process does with SIGCHLD.
class Process {
 public:
  static Result<std::unique_ptr<Process>> Spawn(const asio::any_io_executor& executor,
                                                const Command& command,
                                                const std::vector<int>& descriptors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills them all.
  ~Process();

  // The child's exit status, or 128 plus the signal that ended it. Call it once.
  Task<int> Wait();
  void KillAll();
  // Asks the child's process group to end.
  void Terminate();

  // Whether the status that Wait has given is surely the child's own, and no signal.
  bool has_exited() const { return has_exited_; }
  ProcessMark mark() const { return mark_; }
  // Once Wait has returned, makes killing the descendants the caller's task.
  void Disown() { is_disowned_ = true; }

 private:
  explicit Process(const asio::any_io_executor& executor) : handle_(executor) {}
  bool IsUnreaped();
  int Reap();

  pid_t id_ = 0;
  ProcessMark mark_ = NewProcessMark();
  asio::posix::stream_descriptor handle_;  // A pidfd, open until the child is reaped.
  Descriptor status_report_;               // If a shell stands between, and tells the status.
  bool was_killed_ = false;
  bool has_exited_ = false;
  bool is_disowned_ = false;
};

// What commands have left running after their own end. It is killed with this at the latest.
class Leftovers {
 public:
  Leftovers() = default;
  Leftovers(const Leftovers&) = delete;
  Leftovers& operator=(const Leftovers&) = delete;
  ~Leftovers() { Kill(); }

  void Add(ProcessMark mark) { marks_.insert(mark); }
  // Empties `pipe` from now on, since a write to one that is closed or full would stop them.
  void Drain(asio::posix::stream_descriptor pipe);
  // Moves all of `other` here.
  void Take(Leftovers& other);
  void Kill();
  // Lets them outlive this, and the whole process. Nothing reads their pipes any more.
  void Spare();

 private:
  std::set<ProcessMark> marks_;
  std::list<std::shared_ptr<Job>> drains_;
};

// Keeps the start and the end of a stream, and counts what lay between.
class BoundedText {
 public:
  explicit BoundedText(std::size_t bytes_max) : half_(bytes_max / 2) {}

  void Append(std::string_view bytes);
  // The cut leaves no part of one of `secrets`, which could not be masked any more.
  std::string Text(std::span<const std::string> secrets = {}) const;
  bool is_cut() const { return total_ > 2 * half_; }

 private:
  std::size_t half_;
  std::string head_;
  std::string tail_;
  std::size_t total_ = 0;
};

// A pipe whose near end does not block.
struct Pipe {
  enum class Direction { kToChild, kFromChild };
  static Result<Pipe> Open(const asio::any_io_executor& executor, Direction direction);

  asio::posix::stream_descriptor near;
  Descriptor far;  // For the child. Close it once the child has started.
};

// Writes all of `bytes`, or gives false once the reader is gone. It raises no SIGPIPE.
Task<bool> WriteToPipe(asio::posix::stream_descriptor& pipe, std::string_view bytes);

// Gives `take` what arrives, piece by piece, until the pipe ends.
Task<> ReadFromPipe(asio::posix::stream_descriptor pipe,
                    std::function<void(std::string_view)> take);

struct ProcessOptions {
  std::chrono::milliseconds timeout;
  std::size_t output_bytes_max;
  std::optional<std::string> input;  // The child need not read it.
  // Whether descriptor 2 joins `output`, and descriptor 3 takes its place as `side`.
  bool interleave = false;
  std::size_t side_bytes_max = 64 * 1024;
  // Takes the descendants that outlive the command; what they print later is dropped. Without it
  // they are killed at once.
  std::shared_ptr<Leftovers> leftovers;
  std::vector<std::string> secrets;                  // As for BoundedText::Text.
  std::vector<std::shared_ptr<BoundedText>> copies;  // They too get the output, as that arrives.
};

struct ProcessResult {
  int status = 0;
  bool timed_out = false;
  std::string output;
  std::string side;
  bool output_is_cut = false;
  bool side_is_cut = false;
  MODRAIL_FIELDS(ProcessResult, status, timed_out, output, side, output_is_cut, side_is_cut)
};

// Runs `command` until it exits, without waiting for descendants that still hold its pipes. A
// timeout or a cancellation kills it with all its descendants.
Task<Result<ProcessResult>> RunProcess(Command command, ProcessOptions options);

}  // namespace modrail

#pragma once

#include "environments/protocol.hpp"

namespace modrail::environments {

// A program whose input and output are pipes, for the requests of that name. Dropping it kills it.
class PipedProgram {
 public:
  static Result<std::shared_ptr<PipedProgram>> Start(const asio::any_io_executor& executor,
                                                     const Command& command);

  explicit PipedProgram(const asio::any_io_executor& executor)
      : input_(executor), changed_(executor) {}
  PipedProgram(const PipedProgram&) = delete;
  PipedProgram& operator=(const PipedProgram&) = delete;
  ~PipedProgram();

  Task<PipedOutput> Read(std::int64_t offset);
  Task<> Write(std::int64_t offset, std::string bytes);
  void Kill() { process_->KillAll(); }

 private:
  static Task<> Watch(std::weak_ptr<PipedProgram> weak, std::shared_ptr<Process> process,
                      asio::posix::stream_descriptor output);
  void Keep(std::string_view bytes);

  std::shared_ptr<Process> process_;
  asio::posix::stream_descriptor input_;
  Mutex writing_;
  std::int64_t written_ = 0;
  std::string unread_;
  std::int64_t forgotten_ = 0;
  BoundedText errors_{1000};
  std::optional<int> status_;
  Condition changed_;
  std::vector<std::shared_ptr<Job>> jobs_;
};

}  // namespace modrail::environments

#pragma once

#include <deque>
#include <filesystem>
#include <map>

#include "environments/protocol.hpp"

namespace modrail::environments {

// Remembers in a folder which requests were begun, and what came of the latest, so that one which
// is sent again is answered and not done again. It must outlive its tasks and its work.
class OnceLog {
 public:
  using Work = std::function<Task<Result<Json>>()>;

  explicit OnceLog(std::filesystem::path folder);

  // The work goes on if this task is cancelled. For one that was begun by an executor which has
  // died since, or whose answer is forgotten, it gives kOutcomeUnknown.
  Task<Result<Json>> Do(Once once, Work work);
  void Cancel(const std::string& id);
  Task<> CancelAll();

  const std::string& instance() const { return instance_; }
  bool is_working() const { return !running_.empty(); }

 private:
  struct Running {
    Condition ended;
    std::optional<Result<Json>> answer;
    std::shared_ptr<Job> job;
  };

  Task<> Perform(std::string id, std::shared_ptr<Running> running, Work work);
  Result<Json> Recall(const std::string& id) const;
  void Keep(const std::string& id, const Result<Json>& answer);

  std::filesystem::path folder_;
  std::string instance_;
  std::map<std::string, std::shared_ptr<Running>> running_;
  std::deque<std::string> kept_;
};

}  // namespace modrail::environments

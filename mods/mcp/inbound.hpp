#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "modrail/base/async.hpp"
#include "modrail/base/json.hpp"

namespace modrail::mods::mcp {

inline constexpr int kMethodNotFound = -32601;

// Takes the parameters of "elicitation/create", and gives its result. It may be null.
using Asker = std::function<Task<Json>(Json question)>;

// Answers what one server asks of its client, and counts what it announces.
class Inbound {
 public:
  // While it lives, `ask` gets the questions that a legacy server sends. Those do not say which
  // call they belong to, so the newest call takes them. Its end withdraws those that are open.
  class Presence {
   public:
    Presence(std::shared_ptr<Inbound> inbound, Asker ask);
    Presence(const Presence&) = delete;
    Presence& operator=(const Presence&) = delete;
    ~Presence();

   private:
    friend class Inbound;
    std::shared_ptr<Inbound> inbound_;
    Asker ask_;
    mutable std::vector<std::shared_ptr<Job>> questions_;
  };

  // A Responder, once `executor` is bound.
  void Take(const asio::any_io_executor& executor, const Json& message,
            std::function<void(Json)> reply);
  // The result of a request that came within a modern server's answer.
  Task<Result<Json>> Answer(Json request, Asker ask) const;

  Json Capabilities() const;
  void set_roots(const std::vector<std::filesystem::path>& roots);
  std::int64_t changes() const { return changes_; }

 private:
  Result<Json> AnswerAtOnce(const std::string& method) const;

  std::list<const Presence*> callers_;
  Json roots_ = Json::array();
  std::int64_t changes_ = 0;
};

}  // namespace modrail::mods::mcp

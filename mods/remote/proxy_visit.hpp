#pragma once

// What the sources of Proxy share.

#include "mods/remote/chunk_feed.hpp"
#include "mods/remote/proxy.hpp"

namespace modrail::mods::remote {

inline constexpr std::chrono::seconds kStartLimit{30};

// One handler, catch or timer that is running in the process.
struct Proxy::Visit {
  Visit(const asio::any_io_executor& executor, std::optional<Host> its_host)
      : host(std::move(its_host)), changed(executor) {}

  // Whether a subagent that it has started was suspended. It may wait for that one's end in any
  // way, so it is told nothing more.
  bool is_halted() const { return std::ranges::any_of(watchers, &Job::abandoned); }
  bool abandoned() const {
    return std::ranges::any_of(calls, &Job::abandoned) ||
           std::ranges::any_of(nexts, &Job::abandoned) || is_halted();
  }

  std::optional<Host> host;  // Empty if it is answered from memory.
  // For a handler within a guest: the host of those calls that belong to the session at the top.
  std::optional<Host> top;
  bool acts_at_the_top = false;  // With all its calls that can.
  bool was_given_up = false;
  bool is_later_work = false;
  std::optional<Next<JsonEvent>> next;
  std::optional<Passage> passage;
  std::optional<Json> beneath;  // What `next` gives, if it is an announcement.
  Memory* memory = nullptr;
  std::map<Json, ChunkFeed> feeds;  // By the process's name for each.

  std::shared_ptr<RpcPeer> connection;
  std::int64_t frame = 0;
  std::optional<asio::cancellation_state> cancellation;  // Of its task, until it is dismissed.
  std::size_t requests = 0;
  std::vector<std::shared_ptr<Job>> calls;
  std::vector<std::shared_ptr<Job>> nexts;
  std::vector<std::shared_ptr<Job>> waits;     // Those of its calls that only wait.
  std::vector<std::shared_ptr<Job>> watchers;  // Of the subagents that it has started.
  std::shared_ptr<Job> last_quick_call;
  std::exception_ptr thrown_by_next;
  bool last_request_was_cancelled = false;
  std::optional<Json> response;
  Condition changed;
};

}  // namespace modrail::mods::remote

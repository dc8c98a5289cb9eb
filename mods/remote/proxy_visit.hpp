#pragma once

// What the sources of Proxy share.

#include "mods/remote/chunk_feed.hpp"
#include "mods/remote/proxy.hpp"
#include "mods/remote/session_spawns.hpp"

namespace modrail::mods::remote {

inline constexpr std::chrono::seconds kStartLimit{30};

// One handler, catch or timer that is running in the process.
struct Proxy::Visit {
  Visit(const asio::any_io_executor& executor, std::optional<Host> its_host)
      : host(std::move(its_host)), changed(executor) {}

  bool abandoned() const {
    return std::ranges::any_of(calls, &Job::abandoned) ||
           std::ranges::any_of(nexts, &Job::abandoned);
  }

  void BequeathStory(const std::string& mod) {
    const std::optional<SpawnStory> whole = std::exchange(story, std::nullopt);
    if (!whole || passage->beneath().empty()) return;
    const std::string& id = StringMember(Member(passage->beneath().back(), "value"), "agent_id");
    if (!id.empty()) whole->Bequeath(host->session(), mod, id);
  }

  // Gives whether that has dealt with the request.
  bool HeedStory(std::size_t ordinal, const Json& request);

  std::optional<Host> host;  // Empty if it is answered from memory.
  std::optional<Next<JsonEvent>> next;
  std::optional<Passage> passage;
  std::optional<Json> beneath;  // What `next` gives, if it is an announcement.
  Memory* memory = nullptr;
  std::optional<SpawnStory> story;   // That is being noted.
  std::optional<SpawnStory> retold;  // That its requests are answered from.
  std::map<Json, ChunkFeed> feeds;   // By the process's name for each.

  std::shared_ptr<RpcPeer> connection;
  std::int64_t frame = 0;
  std::optional<asio::cancellation_state> cancellation;  // Of its task, until it is dismissed.
  std::size_t requests = 0;
  std::vector<std::shared_ptr<Job>> calls;
  std::vector<std::shared_ptr<Job>> nexts;
  std::shared_ptr<Job> last_quick_call;
  std::exception_ptr thrown_by_next;
  std::optional<Json> response;
  Condition changed;
};

}  // namespace modrail::mods::remote

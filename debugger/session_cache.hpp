#pragma once

#include "debugger/catalogue.hpp"
#include "debugger/feed.hpp"
#include "debugger/routes.hpp"

namespace modrail::debugger {

// What the routes keep between requests. It has recorded text, so all of it is dropped when
// anything is erased from the log: by the next request, or within seconds if none comes.
class SessionCache : public std::enable_shared_from_this<SessionCache> {
 public:
  struct Contents {
    std::size_t erasures = 0;  // How many the log had seen before any of this was read.
    Catalogue catalogue;
    std::map<std::string, Feed> feeds;
  };

  // Keep the result for one request at most.
  Task<Result<std::shared_ptr<Contents>>> Open(const Context& context);

 private:
  Task<Result<std::size_t>> DropIfErased(EventStore& store);
  static Task<> Watch(std::weak_ptr<SessionCache> cache, std::weak_ptr<EventStore> store);

  std::shared_ptr<Contents> contents_;
  bool is_watching_ = false;
};

}  // namespace modrail::debugger

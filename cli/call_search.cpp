#include "cli/call_search.hpp"

#include "cli/terminal/progress.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {

Task<CallListing> SearchCalls(EventStore& store, std::vector<SessionEntry> sessions,
                              CallSearch search) {
  std::int64_t total = 0;
  for (const SessionEntry& session : sessions) total += session.last_seq;
  std::optional<ProgressBar> bar(std::in_place, total);
  search.on_progress = [&bar, total](std::int64_t done) { bar->Show(std::min(done, total)); };
  CallListing listing = co_await ListCalls(store, std::move(sessions), std::move(search));
  bar.reset();
  for (const Error& problem : listing.problems)
    PrintWarning("not all calls could be read: " + problem.message);
  co_return listing;
}

}  // namespace modrail::cli

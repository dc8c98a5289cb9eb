#include "cli/backtest/subjects.hpp"

#include "cli/selection.hpp"

namespace modrail::cli {
namespace {

// How much of a fork is tested as part of a session that it comes from, however remotely.
std::int64_t SharedSeq(const SessionEntry& entry, const std::vector<SessionEntry>& all,
                       const std::vector<SessionEntry>& chosen) {
  if (!entry.parent) return 0;
  const auto& [id, seq] = *entry.parent;
  if (std::ranges::count(chosen, id, &SessionEntry::id) != 0) return seq;
  const auto parent = std::ranges::find(all, id, &SessionEntry::id);
  return parent == all.end() ? 0 : std::min(seq, SharedSeq(*parent, all, chosen));
}

}  // namespace

Task<Subjects> ChooseSubjects(EventStore& store, const std::vector<SessionEntry>& all,
                              const Arguments& arguments) {
  const auto chosen = (co_await ChooseSessions(store, all, arguments)).value();
  Subjects subjects;
  for (const SessionEntry& entry : chosen) {
    subjects.sessions.push_back({entry.id, SharedSeq(entry, all, chosen)});
    subjects.records += entry.last_seq;
  }
  co_return subjects;
}

}  // namespace modrail::cli

#include "debugger/file_history.hpp"

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "snapshots/history/changes.hpp"
#include "snapshots/history/neighbours.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kHistoriesKeptMax = 4;
constexpr std::size_t kAuthorsPromptBytesMax = 300;

// How far the log and its snapshots have come, for the files of these sessions.
struct Progress {
  std::string erasures;
  std::map<std::string, std::int64_t> last_seqs;

  std::string StampOf(const snapshots::Ledger& ledger) const {
    const auto seq_of = [&](const std::string& id) {
      return last_seqs.contains(id) ? last_seqs.at(id) : 0;
    };
    std::string stamp = Concat(erasures, " ", seq_of(ledger.session_id));
    for (const auto& [id, agent] : ledger.agents) stamp += Concat(" ", seq_of(id));
    return ShortDigest({stamp});
  }
};

// A version of a file can be erased where no record is, and that leaves no receipt.
Task<Progress> ProgressOf(const Context& context, const snapshots::Ledger& ledger) {
  Progress progress{Concat((co_await context.store->ReadReceipts()).value().size())};
  const SessionEntry top = (co_await context.FindSession(ledger.session_id)).value();
  progress.last_seqs[top.id] = top.last_seq;
  progress.erasures +=
      snapshots::PeekAtGeneration(context.program.stores / snapshots::StoreOf(top.principal));
  for (const auto& [id, agent] : ledger.agents) {
    if (const auto entry = co_await context.FindSession(id))
      progress.last_seqs[id] = entry.value().last_seq;
  }
  co_return progress;
}

std::vector<snapshots::FileChange> JoinedChanges(std::span<const snapshots::Step> steps) {
  std::map<std::string, snapshots::FileChange> by_path;
  for (const snapshots::Step& step : steps) {
    for (const snapshots::FileChange& change : step.changes)
      by_path.try_emplace(change.path, change).first->second.after = change.after;
  }
  const auto is_file = [](const snapshots::FileState& state) {
    return !state.is_absent() && !state.is_folder();
  };
  std::vector<snapshots::FileChange> changes;
  for (auto& [path, change] : by_path) {
    if (change.before != change.after && (is_file(change.before) || is_file(change.after)))
      changes.push_back(std::move(change));
  }
  return changes;
}

// A call has several steps if other calls were snapshotted while it ran.
std::vector<Deed> DeedsOf(const std::vector<snapshots::Step>& steps) {
  std::vector<Deed> deeds;
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::size_t> by_call;
  for (const snapshots::Step& step : steps) {
    std::size_t index = deeds.size();
    if (step.began_us != 0)
      index =
          by_call.try_emplace({step.position.session_id, step.tool_use_id, step.began_us}, index)
              .first->second;
    if (index == deeds.size()) deeds.emplace_back();
    deeds[index].steps.push_back(step);
  }
  for (Deed& deed : deeds) deed.changes = JoinedChanges(deed.steps);
  std::erase_if(deeds, [](const Deed& deed) {
    return deed.changes.empty() && snapshots::NotesOn(deed.steps).empty();
  });
  return deeds;
}

Task<FileHistory> ReadFileHistory(const Context& context, std::string top_id) {
  EventStore& store = *context.store;
  const std::filesystem::path& stores = context.program.stores;
  FileHistory history{co_await ReadLedger(store, std::move(top_id), snapshots::Depth::kCalls)};
  history.library = co_await snapshots::Library::OpenFor(stores, history.ledger);
  history.steps =
      co_await RunBlocking([&] { return StepsOf(history.library.objects(), history.ledger); });
  // It names other sessions, which a principal must not learn of.
  if (!context.principal)
    history.notes = co_await MindNeighbours(store, stores, history.ledger, history.steps);
  if (auto note = NoteOnCoverage(history.ledger); note && history.has_snapshots())
    history.notes.push_back(std::move(*note));
  history.deeds = DeedsOf(history.steps);
  co_return history;
}

}  // namespace

bool FileHistory::has_snapshots() const {
  return std::ranges::any_of(ledger.entries, [](const snapshots::LedgerEntry& entry) {
    return entry.shot.tree.has_value();
  });
}

Task<Json> FileHistories::With(const Context& context, std::string session_id,
                               std::function<Json(const FileHistory&)> use) {
  const auto agent = (co_await LoadAgentIdentity(*context.store, session_id)).value();
  // A subagent can be imported without its parent.
  const bool has_top = agent && co_await context.FindSession(agent->root_id);
  const std::string top_id = has_top ? agent->root_id : session_id;
  const auto turn = co_await turns_.Lock();
  auto kept = kept_.find(top_id);
  // It is noted before the reading, so whatever is written meanwhile leads to another.
  const Progress progress = kept == kept_.end()
                                ? co_await ProgressOf(context, snapshots::Ledger{top_id})
                                : co_await ProgressOf(context, kept->second.ledger);
  if (kept == kept_.end() || kept->second.stamp != progress.StampOf(kept->second.ledger)) {
    FileHistory history = co_await ReadFileHistory(context, top_id);
    history.stamp = progress.StampOf(history.ledger);
    if (kept == kept_.end() && kept_.size() >= kHistoriesKeptMax) kept_.clear();
    kept = kept_.insert_or_assign(top_id, std::move(history)).first;
  }
  co_return co_await RunBlocking([&] { return use(kept->second); });
}

std::string TokenOfPath(const std::string& path) {
  const bool is_plain = IsUtf8(path) && path.find('\\') == std::string::npos;
  return is_plain ? path : environments::EscapedPath(path);
}

std::string PathOfToken(const std::string& token) {
  return token.find('\\') == std::string::npos ? token : environments::UnescapedPath(token);
}

Json AuthorAsJson(const snapshots::Ledger& ledger, const snapshots::Step& step) {
  const snapshots::RunStart* run = ledger.RunAt(step.position);
  return {{"author", ToJson(step.author)},
          {"session_id", step.position.session_id},
          {"seq", step.position.seq},
          {"time", step.position.time_ms},
          {"tool_use_id", step.tool_use_id},
          {"tool", step.tool},
          {"prompt", run == nullptr ? "" : Abbreviate(run->prompt, kAuthorsPromptBytesMax)}};
}

}  // namespace modrail::debugger

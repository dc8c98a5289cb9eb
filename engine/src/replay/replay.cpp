#include "modrail/engine/replay.hpp"

#include "engine/src/agents/agents.hpp"
#include "engine/src/journal/record_fields.hpp"
#include "engine/src/replay/detached.hpp"
#include "engine/src/replay/dry_run_driver.hpp"
#include "engine/src/replay/family.hpp"

namespace modrail {
namespace engine {
namespace {

// It is never opened, and only stands for a subagent's place and its tools.
std::shared_ptr<Leg> ParentStandIn(const asio::any_io_executor& executor, LegOptions options) {
  auto leg = std::make_shared<Leg>(executor, std::move(options));
  Detach<DryRunDriver>(*leg, {});
  return leg;
}

// A value that the log has masked is of no use, so the present one stays.
void RestoreOptions(const SessionOpened& opened, Mod& mod) {
  if (!opened.mod_options || !opened.mod_options->contains(mod.name)) return;
  const Json& recorded = opened.mod_options->at(mod.name);
  for (const std::string& key : mod.recorded_options) {
    if (recorded.contains(key) && DumpJson(recorded[key]).find(kSecretMask) == std::string::npos)
      mod.options[key] = recorded[key];
  }
}

class Replayer {
 public:
  Replayer(std::shared_ptr<EventStore> store, ReplayOptions options)
      : store_(std::move(store)), options_(std::move(options)) {}

  Task<Result<void>> ReplaySession(std::string id, std::optional<ParentLink> link) {
    if (!visited_.insert(id).second) co_return Ok();
    Progress progress{id, std::move(link)};
    BOOST_OUTCOME_CO_TRY(co_await ReplayOpenings(progress));
    ++report.sessions;
    for (const AgentSpawned& spawned : progress.agents) {
      if (report.divergence) break;
      const auto parent =
          ParentStandIn(co_await asio::this_coro::executor, {RunnerWith({}), id, progress.link});
      const Result<void> child =
          co_await ReplaySession(spawned.agent_id, ParentLink{parent, spawned});
      // A subagent that never began has no session.
      if (!child && child.error().code != ErrorCode::kNotFound) co_return child;
    }
    co_return Ok();
  }

  ReplayReport report;

 private:
  struct Progress {
    std::string id;
    std::optional<ParentLink> link;
    SessionState truth;
    std::vector<AgentSpawned> agents;
    std::int64_t erased_ms = 0;  // The latest erasure from the records so far.
  };

  std::shared_ptr<const RunnerOptions> RunnerWith(std::vector<Mod> mods) const {
    return std::make_shared<const RunnerOptions>(
        RunnerOptions{.store = store_,
                      .mods = std::move(mods),
                      .handler_budget = options_.handler_budget,
                      .agent_depth_max = options_.agent_depth_max});
  }

  // One opening is in memory at a time.
  Task<Result<void>> ReplayOpenings(Progress& progress) {
    std::vector<Record> opening;
    for (std::int64_t seq = 0; !report.divergence;) {
      BOOST_OUTCOME_CO_TRY(const auto page, co_await store_->Read(progress.id, {.after_seq = seq}));
      if (page.empty()) co_return co_await ReplayOpening(progress, std::move(opening));
      for (const StoredRecord& stored : page) {
        BOOST_OUTCOME_CO_TRY(Record record, DecodeRecord(stored));
        if (IsAnyOf<SessionOpened>(record)) {
          BOOST_OUTCOME_CO_TRY(co_await ReplayOpening(progress, std::exchange(opening, {})));
        }
        opening.push_back(std::move(record));
      }
      seq = page.back().seq;
    }
    co_return Ok();
  }

  Task<Result<void>> ReplayOpening(Progress& progress, std::vector<Record> records) {
    if (records.empty() || report.divergence) co_return Ok();
    const auto* opened = records[0].As<SessionOpened>();
    const bool wanted = progress.link || records[0].seq > options_.after_seq;
    for (const Record& record : records) {
      if (wanted && IsAnyOf<AgentSpawned>(record))
        progress.agents.push_back(*record.As<AgentSpawned>());
    }
    const std::size_t checkable = CountUnerased(progress, records);
    // One that names no session was made from another program's transcript. One that lies within
    // an opening of the session at the top has been played with that.
    const bool plays = wanted && opened != nullptr && !opened->session_id.empty() &&
                       !opened->root_opening && checkable > 0;
    const auto end = records.begin() + static_cast<std::ptrdiff_t>(plays ? checkable : 0);
    if (plays) {
      std::vector<Record> played(std::make_move_iterator(records.begin()),
                                 std::make_move_iterator(end));
      BOOST_OUTCOME_CO_TRY(co_await Play(progress, std::move(played)));
    }
    for (auto rest = end; rest != records.end(); ++rest) Evolve(progress.truth, *rest);
    co_return Ok();
  }

  // How many of an opening's records were made from what the log still holds.
  std::size_t CountUnerased(Progress& progress, const std::vector<Record>& records) {
    // An opening that began before an erasure had the erased text in its state.
    std::size_t count = records[0].time_ms < progress.erased_ms ? 0 : records.size();
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (!records[i].erased_ms) continue;
      if (progress.erased_ms == 0) report.erased.push_back({progress.id, records[i].seq});
      progress.erased_ms = std::max(progress.erased_ms, *records[i].erased_ms);
      count = std::min(count, i);
    }
    return count;
  }

  Task<Result<void>> GiveMods(TapedOpening& part) {
    const std::string id = part.options.stored_as.value_or(part.options.session_id);
    BOOST_OUTCOME_CO_TRY(const std::int64_t imported_seq, co_await store_->ImportedSeq(id));
    SessionOpened shown = *part.records[0].As<SessionOpened>();
    if (part.records[0].seq <= imported_seq) {
      shown.settings.embedder = nullptr;
      shown.mod_options.reset();
    }
    BOOST_OUTCOME_CO_TRY(auto mods, options_.mods_for(shown));
    for (Mod& mod : mods) RestoreOptions(shown, mod);
    part.options.runner = RunnerWith(std::move(mods));
    part.options.take_up_agents = TakeUpAgents;
    co_return Ok();
  }

  Task<Result<void>> Play(Progress& progress, std::vector<Record> records) {
    TapedOpening own{{.session_id = records[0].As<SessionOpened>()->session_id,
                      .parent = progress.link,
                      .stored_as = progress.id},
                     std::move(progress.truth),
                     std::move(records)};
    BOOST_OUTCOME_CO_TRY(auto parts, co_await LoadSubagentParts(*store_, own));
    parts.insert(parts.begin(), std::move(own));
    const std::vector<Record> unchecked = CutAtFirstGap(parts);
    if (parts[0].records.empty()) {
      progress.truth = std::move(parts[0].truth);
    } else {
      for (TapedOpening& part : parts) {
        BOOST_OUTCOME_CO_TRY(co_await GiveMods(part));
      }
      BOOST_OUTCOME_CO_TRY(progress.truth, co_await PlayTogether(std::move(parts), report));
    }
    for (const Record& record : unchecked) Evolve(progress.truth, record);
    co_return Ok();
  }

  std::shared_ptr<EventStore> store_;
  ReplayOptions options_;
  std::set<std::string> visited_;
};

// The session at the top, if this is a subagent that has shared mods with it.
Task<Result<std::optional<std::string>>> RootThatSharesMods(EventStore& store, std::string id) {
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(store, id));
  std::optional<std::string> root;
  if (!agent) co_return root;
  const auto look = [&](const Record& record) {
    const auto* opened = record.As<SessionOpened>();
    if (opened != nullptr && opened->root_opening) root = agent->root_id;
  };
  BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, id, 0, look));
  co_return root;
}

// The parents of a subagent whose session is replayed alone.
Task<Result<std::optional<ParentLink>>> ParentLinkOf(std::shared_ptr<EventStore> store,
                                                     std::string id, int depth_left) {
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(*store, id));
  if (!agent || depth_left == 0) co_return std::optional<ParentLink>();
  BOOST_OUTCOME_CO_TRY(auto above, co_await ParentLinkOf(store, agent->parent_id, depth_left - 1));
  ParentLink link{ParentStandIn(co_await asio::this_coro::executor,
                                {std::make_shared<const RunnerOptions>(RunnerOptions{store}),
                                 agent->parent_id, std::move(above)})};
  BOOST_OUTCOME_CO_TRY(
      co_await ForEachRecord(*store, agent->parent_id, 0, [&](const Record& record) {
        const auto* spawned = record.As<AgentSpawned>();
        if (spawned != nullptr && spawned->agent_id == id) link.spawned = *spawned;
      }));
  co_return std::optional(std::move(link));
}

}  // namespace
}  // namespace engine

Task<Result<ReplayReport>> Replay(std::shared_ptr<EventStore> store, std::string session_id,
                                  ReplayOptions options) {
  constexpr int kGenerationsMax = 100;  // An imported file might hold a cycle.
  BOOST_OUTCOME_CO_TRY(auto root, co_await engine::RootThatSharesMods(*store, session_id));
  if (root) {
    session_id = std::move(*root);
    options.after_seq = 0;
  }
  BOOST_OUTCOME_CO_TRY(auto link,
                       co_await engine::ParentLinkOf(store, session_id, kGenerationsMax));
  engine::Replayer replayer(std::move(store), std::move(options));
  BOOST_OUTCOME_CO_TRY(co_await replayer.ReplaySession(std::move(session_id), std::move(link)));
  co_return replayer.report;
}

}  // namespace modrail

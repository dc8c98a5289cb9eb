#include "snapshots/history/steps.hpp"

#include <list>

#include "modrail/base/text.hpp"
#include "snapshots/git/texts.hpp"
#include "snapshots/sorting.hpp"

namespace modrail::snapshots {
namespace {

using environments::UnescapedPath;

constexpr const char* kMovedIn = " moved it here from where snapshots do not reach";

// A call whose changes have not all been seen yet.
struct Pending {
  const LedgerEntry* start;
  bool is_unsure = false;
  bool has_ended = false;  // Though no snapshot has followed.

  const Shot& shot() const { return start->shot; }
  bool Is(const LedgerEntry& entry) const {
    return entry.shot.call && entry.shot.call == shot().call &&
           entry.position.session_id == start->position.session_id;
  }
  bool names_its_file() const { return (shot().file || shot().outside) && !shot().has_hooks; }
  // Write makes the folders on the way too.
  bool Names(const FileChange& change) const {
    const std::string file = UnescapedPath(shot().file.value_or(""));
    return file == change.path || (IsAtOrBeneath(file, change.path) && change.before.is_absent());
  }
};

std::optional<std::string> MovedHead(const Shot& before, const Shot& after) {
  constexpr std::size_t kShownDigits = 12;
  const auto shown = [](const std::string& id) {
    return id.empty() ? "nothing" : id.substr(0, kShownDigits);
  };
  if (before.head && after.head && before.head != after.head)
    return Concat("moved HEAD from ", shown(*before.head), " to ", shown(*after.head));
  if (!before.head && after.head && !after.head->empty() && !after.file && !after.outside)
    return "made a repository";
  if (before.file || before.outside) return std::nullopt;
  if (before.head && !after.head) return "removed the repository's .git";
  if (before.nested_heads && !after.nested_heads) return "removed the .git of a nested repository";
  if (before.nested_heads != after.nested_heads)
    return "made, moved, removed or committed to a nested repository";
  return std::nullopt;
}

// Takes the entries in order, and gives each change between two snapshots to someone.
class Attributor {
 public:
  explicit Attributor(Objects& objects) : objects_(objects) {}

  void Add(const LedgerEntry& entry) {
    const Shot& shot = entry.shot;
    const auto own =
        std::ranges::find_if(calls_, [&](const Pending& each) { return each.Is(entry); });
    if (shot.is_after && own != calls_.end()) own->has_ended = true;
    for (Pending& call : calls_) {
      const bool was_cut_off =
          call.shot().opening != shot.opening && !(shot.place && shot.place->is_a_copy());
      call.is_unsure = call.is_unsure || was_cut_off || (call.has_ended && !shot.tree);
    }
    if (shot.tree) See(entry);
    if (shot.is_after && own != calls_.end()) End(*own, entry);
    // Without any snapshot of its own, a Write or an Edit is known from its record.
    std::erase_if(calls_, [&](const Pending& call) {
      const bool is_over = call.has_ended || call.shot().opening != shot.opening;
      return is_over && (shot.tree || (!call.shot().tree && call.names_its_file()));
    });
    if (shot.call && !shot.is_after) calls_.push_back({&entry, /*is_unsure=*/!shot.tree});
    if (entry.rewind && shot.tree) rewind_ = &entry;
  }

  std::vector<Step> Finish() {
    for (const Pending& call : calls_) {
      if (call.has_ended) continue;
      Step& step = steps_.emplace_back(StepOf(call, *call.start));
      step.at_us = std::max(step.at_us, last_us_);
      step.is_unfinished = true;
      step.unknown = "it has not ended, or a crash has cut it off";
    }
    if (rewind_ != nullptr) steps_.push_back(RewindStep(nullptr));
    return std::move(steps_);
  }

 private:
  Step StepOf(const Pending& call, const LedgerEntry& entry) const {
    Step step{Author::kAgent,
              call.Is(entry) ? entry.position : call.start->position,
              call.start->owner,
              entry.shot.at_us,
              {},
              tree_,
              entry.shot.tree.value_or(tree_),
              call.shot().call.value_or(""),
              call.shot().tool.value_or(""),
              call.shot().at_us,
              call.names_its_file(),
              call.is_unsure};
    // It stands after the record of its start.
    if (!call.Is(entry)) ++step.position.seq;
    for (const std::string& path : entry.shot.moved_in)
      step.doubts[UnescapedPath(path)] = Concat(step.tool_use_id, kMovedIn);
    step.is_shared =
        !call.names_its_file() && std::ranges::any_of(calls_, [&](const Pending& other) {
          return !other.names_its_file() &&
                 other.start->position.session_id != call.start->position.session_id;
        });
    return step;
  }

  // Null if it is a person's.
  const Pending* AuthorOf(const FileChange& change, const LedgerEntry& entry) const {
    const Pending* found = nullptr;
    for (const Pending& call : calls_) {
      if (call.Names(change)) return &call;
      if (!call.names_its_file() && (found == nullptr || !found->Is(entry))) found = &call;
    }
    return found;
  }

  void See(const LedgerEntry& entry) {
    const std::string& tree = *entry.shot.tree;
    if (rewind_ != nullptr) {
      tree_ = steps_.emplace_back(RewindStep(&entry)).tree;
      rewind_ = nullptr;
    }
    Step persons{Author::kPerson, entry.position, entry.owner, entry.shot.at_us, {}, tree_, tree};
    std::map<const Pending*, std::vector<FileChange>> by_call;
    for (FileChange& change :
         tree_.empty() ? std::vector<FileChange>() : Compare(objects_, tree_, tree)) {
      const Pending* call = AuthorOf(change, entry);
      (call == nullptr ? persons.changes : by_call[call]).push_back(std::move(change));
    }
    if (!persons.changes.empty()) steps_.push_back(std::move(persons));
    for (const Pending& call : calls_) {
      if (by_call.contains(&call))
        steps_.emplace_back(StepOf(call, entry)).changes = std::move(by_call[&call]);
    }
    tree_ = tree;
    last_us_ = entry.shot.at_us;
  }

  // Adds what there is to say of a call besides its changes.
  void End(const Pending& call, const LedgerEntry& entry) {
    Step step = StepOf(call, entry);
    const Shot& before = call.shot();
    const Shot& after = entry.shot;
    if (!before.tree || !after.tree)
      step.unknown =
          "its snapshot is missing: " + before.missing.value_or(after.missing.value_or(""));
    if (before.tree && after.tree) step.moved_head = MovedHead(before, after);
    step.aside = before.outside;
    if (after.tree && after.file &&
        StateAt(objects_, tree_, UnescapedPath(*after.file)).is_left_out())
      step.aside = UnescapedPath(*after.file);
    if (step.unknown || step.moved_head || step.aside) steps_.push_back(std::move(step));
  }

  // One that was killed has done those of its changes that the `next` snapshot holds.
  Step RewindStep(const LedgerEntry* next) {
    Step step{Author::kRewind,
              rewind_->position,
              rewind_->owner,
              rewind_->shot.at_us + 1,
              {},
              tree_,
              tree_};
    step.rewind = rewind_->rewind;
    step.is_unfinished = next == nullptr || !next->ends_rewind;
    if (next == nullptr) return step;
    States done;
    for (FileChange& change : Compare(objects_, tree_, step.rewind->planned)) {
      const FileState now = StateAt(objects_, *next->shot.tree, change.path);
      // One that is left out now may have been restored before the rules were.
      const bool is_done = now.is_left_out()
                               ? !step.is_unfinished
                               : Merge(objects_, change.before, now, change.after) == now;
      if (!is_done) continue;
      done[change.path] = change.after;
      step.changes.push_back(std::move(change));
    }
    step.tree = WriteSnapshot(objects_, tree_, done);
    return step;
  }

  Objects& objects_;
  std::list<Pending> calls_;
  const LedgerEntry* rewind_ = nullptr;
  std::string tree_;
  std::int64_t last_us_ = 0;
  std::vector<Step> steps_;
};

// A file that was moved in may be the only copy under any later name too.
void FollowMovedIn(std::vector<Step>& steps) {
  std::map<std::string, std::string> doubts;  // By content.
  const std::string nothing = environments::IdOfContent("");
  for (Step& step : steps) {
    for (const FileChange& change : step.changes) {
      const std::string& id = change.after.id;
      if (change.before.is_absent() && doubts.contains(id))
        step.doubts.emplace(change.path, doubts.at(id));
      if (id.empty() || id == nothing) continue;
      if (step.doubts.contains(change.path)) doubts.emplace(id, step.doubts.at(change.path));
      if (doubts.contains(change.before.id)) doubts.emplace(id, doubts.at(change.before.id));
    }
  }
}

// Where the agent has had a path left out and then no longer, the states around that are known.
void Bridge(const Objects& objects, std::map<std::string, std::vector<Touch>>& touches) {
  const auto hidden_by = [&](const Touch& touch) {
    const Step* last = nullptr;
    for (std::filesystem::path up = touch.change.path; !up.empty(); up = up.parent_path()) {
      const auto found = touches.find(up);
      for (const Touch& each : found == touches.end() ? std::span<const Touch>() : found->second) {
        const bool hides = each.change.after.is_left_out() && !each.change.before.is_left_out();
        if (hides && each.step < touch.step && (last == nullptr || last < each.step))
          last = each.step;
      }
    }
    return last;
  };
  for (auto& [path, list] : touches) {
    for (Touch& touch : list) {
      const Step* start = touch.change.before.is_left_out() && !touch.change.after.is_left_out()
                              ? hidden_by(touch)
                              : nullptr;
      if (start == nullptr) continue;
      touch.change.before = StateAt(objects, start->tree_before, path);
      touch.is_bridged = true;
    }
  }
}

}  // namespace

std::vector<Step> StepsOf(Objects& objects, const Ledger& ledger) {
  Attributor attributor(objects);
  for (const LedgerEntry& entry : ledger.entries) attributor.Add(entry);
  std::vector<Step> steps = attributor.Finish();
  std::ranges::move(StepsOfEdits(objects, ledger), std::back_inserter(steps));
  SortStably(steps, &Step::at_us);
  FollowMovedIn(steps);
  return steps;
}

bool IsBeneath(const Ledger& ledger, const Step& step, const std::string& session_id,
               const std::set<std::string>& calls) {
  std::string id = step.position.session_id;
  std::string call = step.tool_use_id;
  for (std::size_t generations = ledger.agents.size();
       id != session_id && ledger.agents.contains(id) && generations-- > 0;) {
    const AgentSpawned& agent = ledger.agents.at(id);
    call = agent.tool_use_id.value_or("");
    // In a fork it names the fork's parent.
    id = ledger.agents.contains(agent.parent_id) ? agent.parent_id : ledger.session_id;
  }
  return id == session_id && (calls.empty() || calls.contains(call));
}

std::map<std::string, std::vector<Touch>> StandingTouches(const Objects& objects,
                                                          std::span<const Step> steps,
                                                          std::int64_t after_us) {
  std::map<std::string, std::vector<Touch>> touches;
  std::map<std::string, std::int64_t> undone_after;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (step->author == Author::kPerson) continue;
    for (const FileChange& change : step->changes) {
      const auto undone = undone_after.find(change.path);
      if (undone != undone_after.end() && step->at_us > undone->second) continue;
      if (step->rewind && step->rewind->after_us >= after_us) {
        undone_after[change.path] = step->rewind->after_us;
      } else {
        touches[change.path].push_back({&*step, change});
      }
    }
  }
  for (auto& [path, list] : touches) std::ranges::reverse(list);
  Bridge(objects, touches);
  return touches;
}

}  // namespace modrail::snapshots

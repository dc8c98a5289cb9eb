#include "snapshots/history/undo.hpp"

#include "modrail/base/text.hpp"
#include "snapshots/git/texts.hpp"

namespace modrail::snapshots {
namespace {

std::string AsLeftOut(const FileState& state) {
  return Concat("snapshots leave it out (", EnumName(state.kind), ")");
}

// Whether it got all that changed while it ran.
bool IsCommand(const Step& step) { return step.author == Author::kAgent && !step.names_its_file; }

class Planner {
 public:
  Planner(Objects& objects, const UndoOrder& order) : objects_(objects), order_(order) {
    for (const Neighbour& neighbour : order.neighbours) {
      for (const Step& step : neighbour.steps) {
        if (step.author == Author::kPerson || step.is_unsure) continue;
        for (const FileChange& change : step.changes)
          of_neighbours_.emplace(change.path, std::pair(&neighbour, Touch{&step, &change}));
      }
    }
  }

  UndoPlan Run() {
    for (auto& [path, touches] : StandingTouches(order_.steps, order_.after_us))
      PlanPath(path, touches);
    KeepFoldersThatAreNeeded();
    for (const auto& [path, change] : std::map(planned_)) {
      if (!change.after.is_absent()) ProvideFolders(path);
    }
    for (auto& [path, change] : planned_) plan_.changes.push_back(std::move(change));
    return std::move(plan_);
  }

 private:
  void PlanPath(const std::string& path, std::vector<Touch>& touches) {
    std::erase_if(touches, [this](const Touch& each) { return IsNeighbours(each); });
    const FileState present = StateAt(objects_, order_.present, path);
    std::optional<std::string> blind_spot;
    if (touches.empty()) return;
    if (const FileState& first = touches[0].change->before;
        first.is_left_out() && present.is_absent())
      blind_spot = "it cannot be brought back, since " + AsLeftOut(first);
    std::erase_if(touches, [](const Touch& each) { return each.change->touches_left_out(); });
    if (present.is_left_out()) blind_spot = AsLeftOut(present);
    if (!blind_spot && !order_.is_forced) blind_spot = Doubt(touches);
    if (blind_spot) {
      if (!IsBeneathLeft(path)) plan_.left.push_back({path, *blind_spot});
      if (present.is_left_out()) left_out_.insert(path);
      return;
    }
    const auto target = Undone(touches, present);
    if (!target) return plan_.conflicts.push_back({path, "someone else has changed it too"});
    if (*target != present && IsStored(path, present) && IsStored(path, *target))
      planned_[path] = {path, present, *target};
  }

  bool IsBeneathLeft(const std::filesystem::path& path) const {
    return path.has_parent_path() &&
           (left_out_.contains(path.parent_path()) || IsBeneathLeft(path.parent_path()));
  }

  // Touches that follow each other are undone as one, so that what the agent has changed back again
  // is in nobody's way.
  std::optional<FileState> Undone(std::span<const Touch> touches, FileState state) {
    for (auto touch = touches.rbegin(); touch != touches.rend();) {
      const FileState& last = touch->change->after;
      const FileState* first = &touch->change->before;
      while (++touch != touches.rend() && touch->change->after == *first)
        first = &touch->change->before;
      const auto merged = Merge(objects_, last, state, *first, order_.is_forced);
      if (!merged) return std::nullopt;
      state = *merged;
    }
    return state;
  }

  bool IsStored(const std::string& path, const FileState& state) {
    if (!state.has_content() || objects_.Find(state.id)) return true;
    const bool was_erased = objects_.WasErased(state.id);
    (was_erased || order_.is_forced ? plan_.left : plan_.conflicts)
        .push_back({path, was_erased ? "that version of it was erased"
                                     : "the snapshots lack a version of it"});
    return false;
  }

  // The first change of another session's to the same path at the same time for which `counts`.
  const Neighbour* Rival(const Touch& touch,
                         const std::function<bool(const Touch&)>& counts) const {
    const Step& own = *touch.step;
    if (!IsCommand(own)) return nullptr;
    const auto [first, end] = of_neighbours_.equal_range(touch.change->path);
    for (auto each = first; each != end; ++each) {
      const auto& [neighbour, other] = each->second;
      // A fork has its parent's steps too.
      const bool overlaps =
          other.step->at_us != own.at_us && other.step->at_us > own.began_us &&
          (other.step->rewind ? other.step->at_us : other.step->began_us) < own.at_us;
      if (overlaps && counts(other)) return neighbour;
    }
    return nullptr;
  }

  // Whether a command has only seen what another session's Write, Edit or rewind did.
  bool IsNeighbours(const Touch& touch) const {
    return Rival(touch, [&](const Touch& other) {
             return (other.step->names_its_file || other.step->rewind) &&
                    other.change->before == touch.change->before &&
                    other.change->after == touch.change->after;
           }) != nullptr;
  }

  std::optional<std::string> Doubt(std::span<const Touch> touches) const {
    for (const Touch& touch : touches) {
      const std::string& call = touch.step->tool_use_id;
      if (touch.change->before.is_absent() && touch.change->after.is_folder()) continue;
      if (touch.step->is_unsure)
        return Concat("a crash or a missing snapshot hides whether ", call,
                      " changed it; --force undoes it");
      if (touch.step->moved_in.contains(touch.change->path))
        return Concat(call, " moved it here from where snapshots do not reach; --force undoes it");
      const Neighbour* rival = Rival(touch, [](const Touch&) { return true; });
      for (const Neighbour& each : order_.neighbours) {
        if (IsCommand(*touch.step) && each.busy_since_us && each.busy_since_us < touch.step->at_us)
          rival = &each;
      }
      if (rival != nullptr)
        return Concat("it changed while the session ", rival->session_id,
                      " was at work too; --force undoes it");
    }
    return std::nullopt;
  }

  FileState FinalState(const std::string& path) const {
    const auto planned = planned_.find(path);
    return planned != planned_.end() ? planned->second.after
                                     : StateAt(objects_, order_.present, path);
  }

  // From the leaves up.
  void KeepFoldersThatAreNeeded() {
    const std::map<std::string, FileChange> all = planned_;
    for (auto each = all.rbegin(); each != all.rend(); ++each) {
      const auto& [path, change] = *each;
      if (!change.before.is_folder() || change.after.is_folder()) continue;
      const auto goes = [&](const std::string& name) {
        return FinalState(Concat(path, "/", name)).is_absent();
      };
      if (std::ranges::all_of(MembersOf(objects_, order_.present, path), goes)) continue;
      if (!change.after.is_absent()) Block(path, "it is a folder now, with files that must stay");
      planned_.erase(path);
    }
  }

  void ProvideFolders(const std::string& path) {
    constexpr int kUsualFolderMode = 0755;
    for (std::filesystem::path up = std::filesystem::path(path).parent_path(); !up.empty();
         up = up.parent_path()) {
      const FileState state = FinalState(up);
      if (state.is_folder()) return;
      if (!state.is_absent()) return Block(path, Concat(up.native(), " is no folder now"));
      const FileState present = StateAt(objects_, order_.present, up);
      planned_.erase(up);
      if (!present.is_folder())
        planned_[up] = {up, present, {FileState::Kind::kFolder, kUsualFolderMode}};
    }
  }

  // Even force does not go past this.
  void Block(const std::string& path, std::string reason) {
    (order_.is_forced ? plan_.left : plan_.conflicts).push_back({path, std::move(reason)});
    planned_.erase(path);
  }

  Objects& objects_;
  const UndoOrder& order_;
  std::multimap<std::string, std::pair<const Neighbour*, Touch>> of_neighbours_;
  std::map<std::string, FileChange> planned_;
  std::set<std::string> left_out_;
  UndoPlan plan_;
};

}  // namespace

UndoPlan PlanUndo(Objects& objects, const UndoOrder& order) {
  return Planner(objects, order).Run();
}

}  // namespace modrail::snapshots

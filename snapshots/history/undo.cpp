#include "snapshots/history/undo.hpp"

#include "modrail/base/text.hpp"
#include "snapshots/git/texts.hpp"

namespace modrail::snapshots {
namespace {

std::string AsLeftOut(const FileState& state) {
  return Concat("snapshots leave it out (", EnumName(state.kind), ")");
}

class Planner {
 public:
  Planner(Objects& objects, const UndoOrder& order) : objects_(objects), order_(order) {}

  UndoPlan Run() {
    for (auto& [path, touches] : StandingTouches(objects_, order_.steps, order_.after_us))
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
    const FileState present = StateAt(objects_, order_.present, path);
    if (present.is_left_out()) {
      Leave(path, AsLeftOut(present));
      left_out_.insert(path);
      return;
    }
    const FileState first = touches[0].change.before;
    std::erase_if(touches, [](const Touch& each) { return each.change.touches_left_out(); });
    const auto target = Undone(touches, present);
    if (first.is_left_out() && target && target->is_absent())
      Leave(path, "it is gone from there, and cannot be brought back, since " + AsLeftOut(first));
    if (target == present) return;
    if (const auto doubt = order_.is_forced ? std::nullopt : Doubt(touches))
      return Leave(path, *doubt + "; --force undoes it");
    if (!target) return plan_.conflicts.push_back({path, "someone else has changed it too"});
    if (IsStored(path, present) && IsStored(path, *target))
      planned_[path] = {path, present, *target};
  }

  void Leave(const std::string& path, std::string reason) {
    if (!IsBeneathLeft(path)) plan_.left.push_back({path, std::move(reason)});
  }

  bool IsBeneathLeft(const std::filesystem::path& path) const {
    return path.has_parent_path() &&
           (left_out_.contains(path.parent_path()) || IsBeneathLeft(path.parent_path()));
  }

  // Touches that follow each other are undone as one, so that what the agent has changed back again
  // is in nobody's way.
  std::optional<FileState> Undone(std::span<const Touch> touches, FileState state) {
    for (auto touch = touches.rbegin(); touch != touches.rend();) {
      const FileState& last = touch->change.after;
      const FileState* first = &touch->change.before;
      for (++touch; touch != touches.rend() && touch->change.after == *first; ++touch)
        first = &touch->change.before;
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

  static std::optional<std::string> Doubt(std::span<const Touch> touches) {
    for (const auto& [step, change, is_bridged] : touches) {
      // A folder goes only if it is empty.
      if (change.before.is_absent() && change.after.is_folder()) continue;
      if (step->is_unsure)
        return Concat("a crash or a missing snapshot hides whether ", step->tool_use_id,
                      " changed it");
      if (step->doubts.contains(change.path)) return step->doubts.at(change.path);
      if (is_bridged && change.before != change.after && !change.after.is_absent())
        return "it changed while the agent had it left out of the snapshots";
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
  std::map<std::string, FileChange> planned_;
  std::set<std::string> left_out_;
  UndoPlan plan_;
};

}  // namespace

UndoPlan PlanUndo(Objects& objects, const UndoOrder& order) {
  return Planner(objects, order).Run();
}

}  // namespace modrail::snapshots

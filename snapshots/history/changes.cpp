#include "snapshots/history/changes.hpp"

#include "modrail/base/text.hpp"

namespace modrail::snapshots {
namespace {

// The first state, and that with each of the touches but none of what a person did between them.
FileChange Folded(Objects& objects, std::span<const Touch> touches,
                  std::vector<std::string>& notes) {
  FileChange net = touches[0].change;
  bool is_mixed = false;
  for (const Touch& touch : touches.subspan(1)) {
    const FileChange& next = touch.change;
    const auto merged = Merge(objects, next.before, net.after, next.after);
    is_mixed = is_mixed || !merged;
    net.after =
        merged ? *merged : *Merge(objects, next.before, net.after, next.after, /*theirs_win=*/true);
  }
  if (is_mixed)
    notes.push_back(
        Concat("In ", net.path,
               " the agent built on someone else's change, so the patch has a part of that."));
  return net;
}

bool IsErased(const Objects& objects, const FileChange& change) {
  return std::ranges::any_of(std::array{&change.before, &change.after}, [&](const FileState* side) {
    return side->has_content() && objects.WasErased(side->id);
  });
}

// Fragments cannot be joined, so each is a part of the patch by itself.
void AddOneByOne(Objects& objects, std::span<const Touch> touches, Patch& whole) {
  std::optional<PatchedFile> sum;
  for (const Touch& touch : touches) {
    const Patch part = PatchOf(objects, {touch.change});
    whole.text += part.text;
    for (const PatchedFile& file : part.files) {
      if (!sum) sum = {file.path, file.status};
      sum->insertions += file.insertions;
      sum->deletions += file.deletions;
      sum->hunks += file.hunks;
    }
  }
  if (sum) whole.files.push_back(*sum);
}

}  // namespace

Changes ChangesOf(Objects& objects, std::span<const Step> steps, std::int64_t after_us) {
  Changes result{.notes = NotesOn(steps)};
  std::vector<FileChange> net;
  Patch pieces;
  std::vector<std::string> bridged;
  for (auto& [path, touches] : StandingTouches(objects, steps, after_us)) {
    const FileChange& last = touches.back().change;
    if (last.before.is_left_out() && last.after.is_absent())
      result.notes.push_back(Concat("The agent removed ", path, ", which snapshots had left out."));
    std::erase_if(touches, [](const Touch& each) { return each.change.touches_left_out(); });
    if (touches.empty()) continue;
    if (std::ranges::any_of(touches, [](const Touch& each) {
          return each.is_bridged && each.change.before != each.change.after &&
                 each.change.after.has_content();
        }))
      bridged.push_back(path);
    if (std::ranges::any_of(touches, [](const Touch& each) { return each.step->is_fragment; })) {
      AddOneByOne(objects, touches, pieces);
    } else if (FileChange change = Folded(objects, touches, result.notes);
               IsErased(objects, change)) {
      result.notes.push_back(Concat("A version of ", path, " was erased, so the patch lacks it."));
    } else {
      net.push_back(std::move(change));
    }
  }
  if (!bridged.empty())
    result.notes.push_back(
        "These changed while the agent had them left out, so the changes may be someone else's: " +
        PathsInWords(bridged));
  result.patch = PatchOf(objects, net);
  result.patch.text += pieces.text;
  std::ranges::move(pieces.files, std::back_inserter(result.patch.files));
  return result;
}

std::vector<std::string> NotesOn(std::span<const Step> steps) {
  std::map<std::string, std::vector<std::string>> calls_by_gap;
  std::map<std::string, std::vector<std::string>> paths_by_doubt;
  std::set<std::string> others;
  for (const Step& step : steps) {
    if (step.unknown) calls_by_gap[*step.unknown].push_back(step.tool_use_id);
    if (step.is_unsure && !step.changes.empty())
      others.insert(Concat(
          "The changes of ", step.tool_use_id,
          " were seen only after a crash or a missing snapshot, and may be someone else's."));
    if (step.is_shared && !step.changes.empty())
      others.insert(
          "Subagents ran commands at the same time, so a change of one may be given to another.");
    if (step.moved_head && step.moved_head->starts_with("removed"))
      others.insert(
          Concat(step.tool_use_id, " ", *step.moved_head, ", which snapshots do not cover."));
    for (const auto& [path, why] : step.doubts) paths_by_doubt[why].push_back(path);
    if (step.aside)
      others.insert(Concat("The agent wrote to ", *step.aside, ", which is not covered."));
  }
  for (const auto& [why, paths] : paths_by_doubt)
    others.insert(Concat(PathsInWords(paths), ": ", why, "."));
  std::vector<std::string> notes;
  notes.reserve(calls_by_gap.size() + others.size());
  for (const auto& [why, calls] : calls_by_gap)
    notes.push_back(Concat("What ", calls[0],
                           calls.size() > 1 ? Concat(" and ", calls.size() - 1, " more calls") : "",
                           " changed is not known for sure: ", why, "."));
  notes.insert(notes.end(), others.begin(), others.end());
  if (const auto last = std::ranges::find_if(
          steps.rbegin(), steps.rend(), [](const Step& each) { return each.rewind.has_value(); });
      last != steps.rend() && last->is_unfinished)
    notes.emplace_back(
        "A rewind was cut off. modrail rewind finishes it, and --undo takes it back.");
  return notes;
}

std::optional<std::string> NoteOnCoverage(const Ledger& ledger) {
  if (ledger.edits.empty()) return std::nullopt;
  const std::size_t commands = ledger.uncovered_commands();
  return Concat("The session ", ledger.session_id,
                ledger.covered_edits.empty() ? " ran without snapshots" : " lacks some snapshots",
                ", so only its recorded Edit and Write calls count for that time. What ",
                commands == 0 ? ""
                              : Concat("its ", commands,
                                       commands == 1 ? " Bash call or " : " Bash calls or "),
                "anyone else changed cannot be known.");
}

}  // namespace modrail::snapshots

#include "snapshots/history/changes.hpp"

#include "modrail/base/text.hpp"

namespace modrail::snapshots {
namespace {

// The first state, and that with each of the touches but none of what a person did between them.
FileChange Folded(Objects& objects, std::span<const Touch> touches,
                  std::vector<std::string>& notes) {
  FileChange net = *touches[0].change;
  bool is_mixed = false;
  for (const Touch& touch : touches.subspan(1)) {
    const FileChange& next = *touch.change;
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
    const Patch part = PatchOf(objects, {*touch.change});
    whole.text += part.text;
    for (const PatchedFile& file : part.files) {
      if (!sum) sum = {file.path, file.status};
      sum->insertions += file.insertions;
      sum->deletions += file.deletions;
    }
  }
  if (sum) whole.files.push_back(*sum);
}

}  // namespace

Changes ChangesOf(Objects& objects, std::span<const Step> steps, std::int64_t after_us) {
  Changes result{.notes = NotesOn(steps)};
  std::vector<FileChange> net;
  Patch pieces;
  for (auto& [path, touches] : StandingTouches(steps, after_us)) {
    const FileChange& last = *touches.back().change;
    if (last.before.is_left_out() && last.after.is_absent())
      result.notes.push_back(Concat("The agent removed ", path, ", which snapshots had left out."));
    std::erase_if(touches, [](const Touch& each) { return each.change->touches_left_out(); });
    if (touches.empty()) continue;
    if (std::ranges::any_of(touches, [](const Touch& each) { return each.step->is_fragment; })) {
      AddOneByOne(objects, touches, pieces);
    } else if (FileChange change = Folded(objects, touches, result.notes);
               IsErased(objects, change)) {
      result.notes.push_back(Concat("A version of ", path, " was erased, so the patch lacks it."));
    } else {
      net.push_back(std::move(change));
    }
  }
  result.patch = PatchOf(objects, net);
  result.patch.text += pieces.text;
  std::ranges::move(pieces.files, std::back_inserter(result.patch.files));
  return result;
}

std::vector<std::string> NotesOn(std::span<const Step> steps) {
  std::map<std::string, std::vector<std::string>> calls_by_gap;
  std::set<std::string> others;
  for (const Step& step : steps) {
    if (step.unknown) calls_by_gap[*step.unknown].push_back(step.tool_use_id);
    if (step.is_unsure && !step.changes.empty())
      others.insert(Concat(
          "The changes of ", step.tool_use_id,
          " were seen only after a crash or a missing snapshot, and may be someone else's."));
    if (step.aside)
      others.insert(Concat("The agent wrote to ", *step.aside, ", which is not covered."));
  }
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
  if (ledger.edits.empty() && ledger.uncovered_commands == 0) return std::nullopt;
  return Concat("The session ", ledger.session_id,
                ledger.covered_edits.empty() && ledger.covered_commands.empty()
                    ? " ran without snapshots"
                    : " lacks some snapshots",
                ", so only its recorded Edit and Write calls count for that time. What its ",
                ledger.uncovered_commands, " Bash calls or anyone else changed cannot be known.");
}

}  // namespace modrail::snapshots

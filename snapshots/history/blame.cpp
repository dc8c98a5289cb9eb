#include "snapshots/history/blame.hpp"

#include "snapshots/git/texts.hpp"

namespace modrail::snapshots {
namespace {

// The changes to one file, the oldest first, under each name that it had.
std::vector<Touch> LifeOf(std::span<const Step> steps, std::string path) {
  std::vector<Touch> life;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const auto change = std::ranges::find(step->changes, path, &FileChange::path);
    if (change == step->changes.end()) continue;
    const auto source = std::ranges::find_if(step->changes, [&](const FileChange& each) {
      return change->after.has_content() && each.before.id == change->after.id &&
             each.after.is_absent();
    });
    if (source != step->changes.end()) path = source->path;
    if (source == step->changes.end()) life.push_back({&*step, *change});
  }
  std::ranges::reverse(life);
  return life;
}

// A file's text, and who wrote each of its lines.
class Authorship {
 public:
  // The lines that are new are `step`'s, unless they only come back.
  void Become(std::string text, const Step* step) {
    const auto origins = LineOrigins(text_, text, /*ignores_line_ends=*/false);
    const auto lines = LinesOf(text);
    const bool is_agents = step != nullptr && step->author == Author::kAgent;
    const auto earlier = is_agents && (step->names_its_file || step->tree.empty())
                             ? versions_.end()
                             : versions_.find(environments::IdOfContent(text));
    std::vector<const Step*> authors(lines.size(), is_agents ? step : nullptr);
    for (std::size_t at = 0; at < lines.size(); ++at) {
      if (origins[at]) authors[at] = authors_[*origins[at]];
      if (!origins[at] && step != nullptr && step->rewind)
        authors[at] = removed_[std::string(lines[at])];
    }
    NoteRemoved(origins);
    if (earlier != versions_.end()) authors = earlier->second;
    text_ = std::move(text);
    authors_ = std::move(authors);
  }

  // As before a stash or a checkout, after which the same text may return.
  void Remember() { versions_[environments::IdOfContent(text_)] = authors_; }

  void Project(std::string_view now, std::vector<const Step*>& result) const {
    const auto origins = LineOrigins(text_, now, /*ignores_line_ends=*/true);
    for (std::size_t at = 0; at < result.size(); ++at) {
      if (origins[at] && authors_[*origins[at]] != nullptr) result[at] = authors_[*origins[at]];
    }
  }

  const std::string& text() const { return text_; }

 private:
  void NoteRemoved(const std::vector<std::optional<std::size_t>>& origins) {
    std::vector<bool> stays(authors_.size());
    for (const auto& origin : origins) {
      if (origin) stays[*origin] = true;
    }
    const auto lines = LinesOf(text_);
    for (std::size_t at = 0; at < lines.size(); ++at) {
      if (!stays[at]) removed_[std::string(lines[at])] = authors_[at];
    }
  }

  std::string text_;
  std::vector<const Step*> authors_;
  std::map<std::string, const Step*> removed_;                // By the line's text.
  std::map<std::string, std::vector<const Step*>> versions_;  // By id.
};

}  // namespace

std::vector<const Step*> Blame(const Objects& objects, std::span<const Step> steps,
                               const std::string& path, std::string_view text) {
  const auto text_of = [&](const FileState& state) -> std::optional<std::string> {
    if (state.is_left_out() || (state.has_content() && objects.WasErased(state.id)))
      return std::nullopt;
    return state.has_content() ? objects.Read(state.id) : "";
  };
  std::vector<const Step*> result(LinesOf(text).size());
  Authorship file;
  for (const auto& [step, change, is_bridged] : LifeOf(steps, path)) {
    auto before = text_of(change.before);
    auto after = text_of(change.after);
    if (!before || !after) continue;
    // A fragment lacks the lines that earlier calls wrote, so those are looked for at once.
    if (step->is_fragment) file.Project(text, result);
    if (*before != file.text()) {
      file.Remember();
      file.Become(std::move(*before), nullptr);
    }
    file.Remember();
    file.Become(std::move(*after), step);
  }
  file.Project(text, result);
  return result;
}

}  // namespace modrail::snapshots

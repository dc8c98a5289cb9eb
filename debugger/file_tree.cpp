#include "debugger/file_tree.hpp"

#include "modrail/base/text.hpp"
#include "snapshots/history/blame.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kFolderMembersMax = 10'000;
constexpr std::size_t kFileTextBytesMax = 512 << 10;

// The files at one record, and the steps that led to them.
struct TreeAtRecord {
  std::string tree;
  std::span<const snapshots::Step> steps;
};

TreeAtRecord TreeOfSnapshots(const FileHistory& history, const snapshots::Position& position) {
  const snapshots::Shot& shot = history.ledger.EntryAt(position).shot;
  return {shot.tree.value_or(""),
          {history.steps.begin(),
           std::ranges::upper_bound(history.steps, shot.at_us, {}, &snapshots::Step::at_us)}};
}

TreeAtRecord TreeOfEdits(const FileHistory& history, const snapshots::Position& position) {
  const std::span steps(history.steps.begin(),
                        std::ranges::find_if(history.steps, [&](const snapshots::Step& step) {
                          return !step.position.IsUpTo(position);
                        }));
  snapshots::States states;
  for (const snapshots::Step& step : steps) {
    for (const snapshots::FileChange& change : step.changes) {
      states[change.path] = change.after;
      if (step.is_fragment) states.erase(change.path);
    }
  }
  for (const auto& [path, state] : snapshots::States(states)) {
    for (auto up = std::filesystem::path(path).parent_path(); !up.empty(); up = up.parent_path())
      states[up] = {snapshots::FileState::Kind::kFolder};
  }
  return {WriteSnapshot(history.library.objects(), "", states), steps};
}

// The members of `folder` at or beneath which the agent has changed something.
std::set<std::string> TouchedMembers(std::span<const snapshots::Step> steps,
                                     const std::string& folder) {
  const std::string start = folder.empty() ? "" : folder + "/";
  std::set<std::string> names;
  for (const snapshots::Step& step : steps) {
    if (step.author != snapshots::Author::kAgent) continue;
    for (const snapshots::FileChange& change : step.changes) {
      if (!change.path.starts_with(start)) continue;
      const std::string rest = change.path.substr(start.size());
      names.insert(rest.substr(0, rest.find('/')));
    }
  }
  return names;
}

Json FolderAsJson(const snapshots::Objects& objects, const TreeAtRecord& at,
                  const std::string& folder) {
  const snapshots::States states = StatesIn(objects, at.tree, folder);
  const std::set<std::string> touched = TouchedMembers(at.steps, folder);
  Json members = Json::array();
  for (const auto& [name, state] : states) {
    if (members.size() == kFolderMembersMax) break;
    members.push_back({{"path", TokenOfPath(std::filesystem::path(folder) / name)},
                       {"kind", ToJson(state.kind)},
                       {"is_touched", touched.contains(name)}});
    if (state.has_content()) members.back()["bytes"] = ToJson(objects.SizeOf(state.id));
  }
  return {{"more", states.size() - members.size()}, {"members", std::move(members)}};
}

// `blame` has an index into `authors` for each line, or null.
Json BlameAsJson(const FileHistory& history, const TreeAtRecord& at, const std::string& path,
                 const std::string& text) {
  Json authors = Json::array();
  Json blame = Json::array();
  std::map<const snapshots::Step*, Json> indexes{{nullptr, nullptr}};
  for (const snapshots::Step* step : Blame(history.library.objects(), at.steps, path, text)) {
    const auto [known, is_new] = indexes.try_emplace(step, authors.size());
    if (is_new) authors.push_back(AuthorAsJson(history.ledger, *step));
    blame.push_back(known->second);
  }
  return {{"authors", std::move(authors)}, {"blame", std::move(blame)}};
}

Json ContentAsJson(const FileHistory& history, const TreeAtRecord& at, const std::string& path,
                   const std::string& id) {
  const snapshots::Objects& objects = history.library.objects();
  const std::optional<std::string> text = objects.Find(id);
  if (!text) return {{"omitted", objects.WasErased(id) ? "erased" : "missing"}};
  if (text->find('\0') != std::string::npos)
    return {{"omitted", "binary"}, {"bytes", text->size()}};
  const bool is_cut = text->size() > kFileTextBytesMax;
  Json json{{"text", ValidUtf8(std::string(Head(*text, kFileTextBytesMax)))},
            {"bytes", text->size()},
            {"is_cut", is_cut}};
  if (!is_cut) json.update(BlameAsJson(history, at, path, *text));
  return json;
}

}  // namespace

Json TreeAsJson(const FileHistory& history, const snapshots::Position& position,
                const std::string& path) {
  TreeAtRecord at;
  try {
    at = (history.has_snapshots() ? TreeOfSnapshots : TreeOfEdits)(history, position);
  } catch (const ResultError& error) {
    return {{"unknown", error.what()}};
  }
  const snapshots::FileState state = StateAt(history.library.objects(), at.tree, path);
  Json json{{"kind", ToJson(state.kind)}};
  if (state.is_folder()) json.update(FolderAsJson(history.library.objects(), at, path));
  if (state.has_content()) json.update(ContentAsJson(history, at, path, state.id));
  return json;
}

}  // namespace modrail::debugger

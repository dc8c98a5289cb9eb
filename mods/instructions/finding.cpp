#include "mods/instructions/finding.hpp"

#include <set>

#include "modrail/base/text.hpp"
#include "mods/instructions/document.hpp"
#include "platform/files.hpp"

namespace modrail::mods::instructions {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kRuleFoldersMax = 1000;
constexpr const char* kLiesOutside = "it lies outside the project";

Place At(const fs::path& path, Place like) {
  like.path = path;
  return like;
}

bool IsFolderOfRules(const Place& place) { return place.hops == 0 && !place.path.ends_with(".md"); }

bool IsExcluded(const Setup& setup, const Place& place) {
  return place.owner != "administrator" &&
         std::ranges::any_of(setup.excluded,
                             [&](const Glob& glob) { return glob.Matches(place.path); });
}

// A cloned project may import any file, or link to it. Outside the repository only a rule that
// names the place will do, since a mode or a bare `Read` was not meant for that.
std::optional<std::string> WhyRefusedHere(const Setup& setup, const Found& found) {
  const ToolCheck call{"Read", "", {{"file_path", found.place.path}}, true, setup.policy.root};
  if (!found.place.is_projects()) return setup.policy.Forbids(call);
  const auto names_it = [&](const rules::Rule& rule) {
    return rule.tool() == "Read" && rule.MatchesPath(found.real, rule.Tops(setup.policy.root));
  };
  if (!IsWithin(found.real, RealPath(setup.top)) &&
      std::ranges::none_of(setup.policy.allow, names_it))
    return Concat(kLiesOutside, "; to take it, allow Read(/", found.real, ")");
  std::vector<fs::path> names = rules::Worktrees::Of(setup.policy.root).OriginalsOf(found.real);
  names.emplace_back(found.real);
  const auto hides_it = [&](const fs::path& hidden) {
    return std::ranges::any_of(names, [&](const fs::path& each) { return IsWithin(each, hidden); });
  };
  if (std::ranges::any_of(setup.hidden, hides_it)) return "the environment hides it";
  rules::Policy policy = setup.policy;
  policy.additional_directories.push_back(setup.top);
  const ToolCheck::Answer answer = policy.Judge(call).answer;
  if (answer.decision == Decision::kAllow) return std::nullopt;
  return "Read may not open it unasked: " + answer.reason.value_or("");
}

Found ExamineHere(const Setup& setup, Place place) {
  Found found{.real = RealPath(place.path)};
  const fs::path plain = RealPath(place.base) / fs::path(place.path).lexically_relative(place.base);
  place.is_judged = place.is_judged || (place.is_projects() && found.real != plain);
  found.place = std::move(place);
  if (found.place.is_judged) found.refusal = WhyRefusedHere(setup, found);
  return found;
}

void AddHere(const Setup& setup, const Place& place, std::set<fs::path>& folders,
             std::vector<Found>& all) {
  std::error_code ignored;
  const fs::file_status status = fs::status(place.path, ignored);
  if (!IsFolderOfRules(place)) {
    if (fs::is_regular_file(status) && !IsExcluded(setup, place))
      all.push_back(ExamineHere(setup, place));
  } else if (fs::is_directory(status) && folders.size() < kRuleFoldersMax &&
             folders.insert(RealPath(place.path)).second) {
    std::set<fs::path> entries;
    for (fs::directory_iterator each(place.path, ignored), end; each != end;
         each.increment(ignored))
      entries.insert(each->path());
    for (const fs::path& entry : entries) AddHere(setup, At(entry, place), folders, all);
  }
}

// A contained command may have made the link or the import, to have the runner read what is hidden.
Task<> HoldToEnvironment(const Host& host, Found& found) {
  if (!found.place.is_judged || !found.place.is_projects() || found.refusal) co_return;
  const auto workplace = Workplace::Of(host.session());
  const fs::path project = RealPath(host.session().root);
  if (IsWithin(found.real, project))
    found.to_check =
        workplace->RootFor(host.session()) / fs::path(found.real).lexically_relative(project);
  found.refusal =
      co_await workplace->environment->Refusal(found.to_check.value_or(found.real), false);
}

template <class E>
Task<Result<typename E::Value>> AskThere(const Host& host, std::string path) {
  return Workplace::Of(host.session())
      ->environment->Ask(environments::AccessFiles<E>{E{.path = std::move(path)}, host.cwd()});
}

Task<> AddThere(const Host& host, const Setup& setup, Place place, std::set<fs::path>& folders,
                std::vector<Found>& all) {
  const auto info = co_await AskThere<FsStat>(host, place.path);
  if (!info) co_return;
  const std::string real = info.value().real_path.value_or(place.path);
  if (IsFolderOfRules(place)) {
    if (info.value().kind != FileKind::kDir || folders.size() >= kRuleFoldersMax ||
        !folders.insert(real).second)
      co_return;
    const auto entries = co_await AskThere<FsList>(host, place.path);
    for (const FileInfo& entry : entries ? entries.value() : std::vector<FileInfo>())
      co_await AddThere(host, setup, At(fs::path(place.path) / entry.name, place), folders, all);
  } else if (info.value().kind == FileKind::kFile && !IsExcluded(setup, place)) {
    const std::string root = Workplace::Of(host.session())->RootFor(host.session());
    const auto top = co_await AskThere<FsStat>(host, root);
    all.push_back({.place = place, .real = real, .to_check = place.path});
    if (!top || !IsWithin(real, top.value().real_path.value_or(root)))
      all.back().refusal = kLiesOutside;
  }
}

Task<Result<Json>> Search(const Host& host, const Setup& setup, const std::vector<Place>& places) {
  std::vector<Found> all;
  if (places.front().is_there) {
    std::set<fs::path> folders;
    for (const Place& place : places) co_await AddThere(host, setup, place, folders, all);
  } else {
    all = co_await RunBlocking([&] { return FindHere(setup, places); });
    for (Found& found : all) co_await HoldToEnvironment(host, found);
  }
  co_return ToJson(all);
}

}  // namespace

std::vector<Place> PlacesInFolder(const fs::path& folder, Place like) {
  like.base = folder;
  std::vector<Place> places;
  for (const char* name :
       {"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules", "CLAUDE.local.md"})
    places.push_back(At(folder / name, like));
  return places;
}

std::vector<Place> PlacesAtStart(const Setup& setup) {
  const fs::path& root = setup.policy.root;
  std::vector<Place> places;
  const auto add_own = [&](const fs::path& folder, const char* owner, const char* rules) {
    for (const char* name : {"AGENTS.md", "CLAUDE.md", rules}) {
      if (!folder.empty()) places.push_back({folder / name, owner, root});
    }
  };
  add_own(setup.managed, "administrator", ".claude/rules");
  for (const fs::path& folder : setup.users) add_own(folder, "user", "rules");
  fs::path folder;
  for (const fs::path& part : root) {
    for (Place& place : PlacesInFolder(folder /= part, {.owner = "project"})) {
      // The home folder may be above the project, and its .claude may be a profile that is not
      // used.
      if (!IsWithin(place.path, setup.policy.home / ".claude")) places.push_back(std::move(place));
    }
  }
  return places;
}

std::vector<Place> PlacesOfImports(Place importer, const std::vector<fs::path>& imports) {
  importer.is_judged = true;
  ++importer.hops;
  std::vector<Place> places;
  places.reserve(imports.size());
  for (const fs::path& path : imports) places.push_back(At(path, importer));
  return places;
}

std::vector<Found> FindHere(const Setup& setup, const std::vector<Place>& places) {
  std::set<fs::path> folders;
  std::vector<Found> all;
  for (const Place& place : places) AddHere(setup, place, folders, all);
  return all;
}

Task<Result<std::vector<Found>>> Find(Host& host, const Setup& setup, std::vector<Place> places) {
  if (places.empty()) co_return std::vector<Found>();
  // The places are no part of the request, since the user's home may be another in a replay.
  BOOST_OUTCOME_CO_TRY(const Json found,
                       co_await host.Perform({"instructions.find", nullptr, true,
                                              [&] { return Search(host, setup, places); }}));
  co_return FromJson<std::vector<Found>>(found);
}

Task<Result<std::string>> ReadFound(Host& host, const Found& found) {
  const auto read_here = [&] {
    return ReadFile(found.real, kFileBytesMax, host.session().log_files);
  };
  const auto read = [&]() -> Task<Result<Json>> {
    auto reading =
        found.place.is_there ? AskThere<FsRead>(host, found.real) : RunBlocking(read_here);
    BOOST_OUTCOME_CO_TRY(std::string bytes, co_await std::move(reading));
    if (bytes.size() > kFileBytesMax)
      co_return Error{ErrorCode::kTooLarge, Concat("it has over ", kFileBytesMax, " bytes")};
    co_return Json(ValidUtf8(std::move(bytes)));
  };
  BOOST_OUTCOME_CO_TRY(const Json text,
                       co_await host.Perform({"instructions.read", found.real, true, read}));
  co_return text.get<std::string>();
}

}  // namespace modrail::mods::instructions

#include "rules/footprint.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <climits>
#include <tuple>

#include <re2/re2.h>

#include "rules/programs.hpp"
#include "rules/rule.hpp"
#include "rules/shell/expansion.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;
using shell::Invocation;
using shell::Word;

constexpr std::size_t kPathWorkMax = 20'000;  // A short path counts as one.
constexpr std::size_t kEntriesOnLoopMax = 2'000;

bool HasWildcard(const Word& word) { return word.pattern || word.dynamic(); }

bool MayMatchDots(const Invocation& invocation) {
  static const RE2 switches_on("dotglob|GLOBIGNORE=.*");
  return AnyWord(invocation.words, switches_on);
}

class Surveyor {
 public:
  Surveyor(Footprint& footprint, std::string home, const FileView& files)
      : footprint_(footprint),
        files_(files),
        home_(std::move(home)),
        matches_dots_(std::ranges::any_of(footprint.text->invocations, MayMatchDots)) {}

  void Survey() {
    for (const Invocation& invocation : footprint_.text->invocations) {
      invocation_ = &invocation;
      for (const auto& redirect : invocation.redirects)
        Add({redirect.target, redirect.writes ? Use::kWrite : Use::kRead}, true);
      for (const std::string& shape : invocation.assigned_patterns) AddMatchedFolder(shape);
      if (!invocation.words.empty()) AddWords(invocation.words);
    }
    footprint_.unreadable = path_work_.is_spent;
  }

 private:
  void AddWords(shell::Words words) {
    const std::string program = shell::ProgramOf(words);
    if (const auto destination = shell::DestinationOf(words, home_))
      Add({*destination, Use::kEnter}, false);
    const Operands operands = OperandsOf(words);
    if (operands.is_open) NoteOpen();
    for (const Operand& operand : operands.paths) {
      const std::size_t first_access = footprint_.accesses.size();
      const std::size_t first_reach = footprint_.reaches.size();
      Add(operand, program == "tee");
      if (!operand.arrives_in) continue;
      AddArrivals(*operand.arrives_in, first_access);
      // The names that arrive are not known yet.
      if (footprint_.reaches.size() > first_reach) Add({{{shell::kUnknown}}, Use::kWrite}, false);
    }
    for (const Word& word : words) {
      if (word.pattern && word.shape && program != "[[") AddMatchedFolder(*word.shape);
    }
    if (program == "git") AddGitReach(ReadGitCall(words));
  }

  // For the sources among the accesses, from `first` on.
  void AddArrivals(const Word& folder, std::size_t first) {
    std::set<std::string> names;
    for (const Access& source : std::span(footprint_.accesses).subspan(first))
      names.insert(
          (source.named.has_filename() ? source.named : source.named.parent_path()).filename());
    for (const std::string& name : names) {
      Word arrival{folder.text + "/" + name, folder.raw, folder.pattern};
      if (folder.shape && !name.empty())
        arrival.shape = *folder.shape + "/" + shell::EscapeGlob(name);
      Add({std::move(arrival), Use::kWrite}, false);
    }
  }

  // Even `echo` shows the names that a pattern matches. A ".." may follow a wildcard.
  void AddMatchedFolder(const std::string& shape) {
    Add({shell::Literal(FixedFolder(shape)), Use::kMatch}, false);
    if (shape.find("..") != std::string::npos)
      Add({shell::Literal(shell::Spelling(shape)), Use::kMatch}, false);
  }

  void AddGitReach(const GitCall& call) {
    if (!call.needs_look()) return;
    for (const std::string& directory : invocation_->directories) {
      if (directory.empty()) {
        NoteOpen();
      } else if (path_work_.Spend(1 + call.operands.size() + call.paths.size())) {
        footprint_.reaches.push_back({invocation_->source, directory, {}, false, false, call});
      }
    }
  }

  void Add(const Operand& operand, bool own) {
    static const RE2 no_file(R"(/dev/(null|stdin|stdout|stderr|fd/\d+))");
    static const RE2 from_home(R"re((?s)(~|"?\$HOME"?|"?\$\{HOME\}"?)(/.*)?)re");
    const Word& word = operand.word;
    if (path_work_.is_spent) return;
    if (RE2::FullMatch(word.text, no_file)) {
      // A descriptor may stand for a folder.
      if (operand.walk && word.text != "/dev/null" && !word.raw.starts_with("<(")) NoteOpen();
      return;
    }
    const bool doubtful = own && operand.use == Use::kWrite &&
                          (HasWildcard(word) || RE2::FullMatch(word.raw, from_home));
    const Access model{operand.use, {}, {}, own, word.text, doubtful, invocation_->source};
    if (!word.shape || word.shape->size() >= PATH_MAX) return AddUnknown(model);
    if (word.shape->starts_with('/')) return AddFrom("/", operand, model);
    for (const std::string& directory : invocation_->directories) {
      if (directory.empty()) {
        AddUnknown(model);
      } else {
        AddFrom(directory, operand, model);
      }
    }
  }

  // The path as it is spelled, and for a pattern what it matches now.
  void AddFrom(const fs::path& directory, const Operand& operand, const Access& model) {
    const Word& word = operand.word;
    AddPath(directory / shell::Spelling(*word.shape), model);
    const auto add_match = [&](const std::string& match) {
      if (match.starts_with('-')) NoteOpen();  // The program takes it for an option.
      for (const std::string& path : PathsOfMatch(word, match)) AddPath(directory / path, model);
      return true;
    };
    const bool is_unexpanded =
        HasWildcard(word) &&
        (shell::IsDeep(word) ||
         !files_.ForEachMatch(directory, {*word.shape, matches_dots_}, entries_, add_match));
    if ((is_unexpanded || operand.walk) && !path_work_.is_spent)
      footprint_.reaches.push_back(
          {model.source, directory, operand, matches_dots_, is_unexpanded});
  }

  void AddPath(const fs::path& path, Access access) {
    // The kernel walks a path from its start for each of its parts.
    constexpr std::size_t kPartsOfShortPath = 24;
    const std::size_t length = std::ranges::count(path.native(), '/') / kPartsOfShortPath + 1;
    if (!path_work_.Spend(length * length)) return;
    Access found = AccessTo(access.use, path, files_);
    access.named = std::move(found.named);
    access.real = std::move(found.real);
    footprint_.accesses.push_back(std::move(access));
  }

  void AddUnknown(const Access& access) {
    if (path_work_.Spend()) footprint_.accesses.push_back(access);
  }

  void NoteOpen() { footprint_.open_sources.insert(invocation_->source); }

  Footprint& footprint_;
  const FileView& files_;
  std::string home_;
  bool matches_dots_;
  const Invocation* invocation_ = nullptr;
  Allowance path_work_{kPathWorkMax};
  Allowance entries_{kEntriesOnLoopMax};
};

}  // namespace

// One call is judged several times in a row: by its check, its vetoes and each hook's `if`.
std::shared_ptr<const ShellText> ReadShellText(const std::string& command, const std::string& cwd,
                                               const std::string& home) {
  thread_local std::tuple<std::string, std::string, std::string> last_key;
  thread_local std::shared_ptr<const ShellText> last;
  if (last && last_key == std::tie(command, cwd, home)) return last;
  auto script = shell::Parse(command);
  auto invocations = script ? shell::Follow(*script, {cwd, home}) : std::nullopt;
  last = std::make_shared<const ShellText>(
      invocations ? ShellText{true, std::move(*script), std::move(*invocations)} : ShellText());
  last_key = {command, cwd, home};
  return last;
}

Access AccessTo(Use use, const fs::path& path, const FileView& files) {
  return {use, path.lexically_normal(), files.Real(path)};
}

Footprint FootprintOf(const std::string& tool, const Json& input, const fs::path& cwd,
                      const fs::path& home, const FileView& files) {
  static const auto no_text = std::make_shared<const ShellText>();
  Footprint footprint{.is_shell = tool == "Bash", .text = no_text};
  if (footprint.is_shell) {
    footprint.text = ReadShellText(StringMember(input, "command"), cwd, home);
    footprint.unreadable = !footprint.text->is_readable;
    if (!footprint.unreadable) Surveyor(footprint, home, files).Survey();
    return footprint;
  }
  const bool writes = !WrittenPathKey(tool).empty();
  if (const std::string_view key = writes ? WrittenPathKey(tool) : ReadPathKey(tool);
      !key.empty()) {
    const Use use = writes ? Use::kWrite : Use::kRead;
    const std::string& path = StringMember(input, key);
    footprint.accesses.push_back(path.size() < PATH_MAX ? AccessTo(use, cwd / path, files)
                                                        : Access{use});
    footprint.accesses.back().own = true;
  }
  return footprint;
}

bool TakesPath(std::string_view tool) {
  return !WrittenPathKey(tool).empty() || !ReadPathKey(tool).empty();
}

bool NamesPaths(const std::string& tool, const Json& input, const fs::path& cwd,
                const fs::path& home) {
  if (tool != "Bash") return TakesPath(tool);
  return !FootprintOf(tool, input, cwd, home, FileView(PathFacts())).accesses.empty();
}

PathFacts LookAtPaths(const std::string& tool, const Json& input, const fs::path& cwd,
                      const fs::path& home, const std::vector<std::string>& more,
                      const fs::path& root) {
  const FileView files = FileView::TakingNotes();
  std::vector<fs::path> paths;
  for (const Access& access : FootprintOf(tool, input, cwd, home, files).accesses) {
    paths.insert(paths.end(), {access.named, access.real});
    // These act on a link itself.
    if (access.named.empty() || (access.use != Use::kRemove && access.use != Use::kList)) continue;
    files.IsLinkToFile(access.named);
    files.Real(access.named.parent_path());
  }
  for (const std::string& path : more) paths.push_back(files.Real(path));
  PathFacts facts = files.Facts();
  facts.worktrees = Worktrees::Of(root).Around(paths);
  return facts;
}

std::vector<std::string> PathsOfMatch(const Word& word, const std::string& match) {
  std::vector<std::string> paths{match};
  if (!word.splits || match.find_first_of(" \t\n'\"\\") == std::string::npos) return paths;
  for (const auto piece : absl::StrSplit(match, absl::ByAnyChar(" \t\n"), absl::SkipEmpty())) {
    // xargs takes quotes off.
    std::erase_if(paths.emplace_back(piece),
                  [](char c) { return c == '\'' || c == '"' || c == '\\'; });
  }
  return paths;
}

}  // namespace modrail::rules

#include "views/refused_commands.hpp"

#include <algorithm>

#include "platform/files.hpp"
#include "rules/shell/flags.hpp"
#include "rules/shell/wrappers.hpp"
#include "views/hazards.hpp"

namespace modrail {
namespace {

std::string PlainSpelling(const std::filesystem::path& path) {
  std::string text = path.lexically_normal();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

bool ReadsOrChanges(const rules::Access& access) {
  return !access.named.empty() && (access.use == rules::Use::kRead || access.writes());
}

bool LiesWithin(const rules::Access& inner, const rules::Access& outer) {
  return IsWithin(PlainSpelling(inner.named), PlainSpelling(outer.named)) ||
         IsWithin(PlainSpelling(inner.real), PlainSpelling(outer.real));
}

// Most programs are not known, so any of their words may be a path. A bare name is taken for one
// only if a file of that name was refused: `rm -r build` says nothing of `npm run build`.
bool MayName(const std::string& word, const rules::Access& as_path, const rules::Access& refused) {
  if (!refused.own && word.find_first_of("./") == std::string::npos) return false;
  // A rule holds in every folder.
  return LiesWithin(as_path, refused) ||
         refused.named.native().ends_with("/" + PlainSpelling(word)) ||
         (word.find('/') != std::string::npos && LiesWithin(refused, as_path));
}

}  // namespace

CommandGist::CommandGist(shell::Words words, const std::filesystem::path& root)
    : program_(shell::ProgramOf(words)) {
  const shell::Arguments read = shell::ReadArguments(words);
  const auto add = [&](const std::string& text) { operands_.insert(PlainSpelling(root / text)); };
  if (read.subcommand != 0) add(words[read.subcommand].text);
  for (const std::size_t index : read.operands) add(words[index].text);
  for (const shell::Flag& flag : shell::FlagsInEffect(read)) {
    flags_.insert(shell::NamesOf(flag).front());
    if (flag.value) add(*flag.value);
  }
}

bool CommandGist::Includes(const CommandGist& other) const {
  return program_ == other.program_ && operands_ == other.operands_ &&
         std::ranges::includes(flags_, other.flags_);
}

bool ReachesRefusedPath(const rules::Footprint& command, std::span<const rules::Access> refused,
                        const std::filesystem::path& root) {
  std::vector<std::pair<std::string, rules::Access>> words;
  for (const shell::Invocation& each : command.text->invocations) {
    if (each.words.empty()) continue;
    for (const std::string& word : PossiblePathsOf(each.words))
      words.emplace_back(word, rules::AccessTo(rules::Use::kRead, root / word));
  }
  return std::ranges::any_of(refused, [&](const rules::Access& barred) {
    // A refused search of the whole project is about no path in particular.
    if (!ReadsOrChanges(barred) || IsWithin(root, PlainSpelling(barred.named))) return false;
    const auto overlaps = [&](const rules::Access& access) {
      return ReadsOrChanges(access) && (LiesWithin(access, barred) || LiesWithin(barred, access));
    };
    const auto names = [&](const auto& word) { return MayName(word.first, word.second, barred); };
    return std::ranges::any_of(command.accesses, overlaps) || std::ranges::any_of(words, names);
  });
}

}  // namespace modrail

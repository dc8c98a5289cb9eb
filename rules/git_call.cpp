#include "rules/git_call.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "rules/programs.hpp"
#include "rules/shell/expansion.hpp"
#include "rules/shell/subcommands.hpp"

namespace modrail::rules {
namespace {

using shell::Word;
using shell::Words;

// A pattern is left for git to match, which finds all that the shell would.
std::string ArgumentOf(const Word& word) {
  return word.shape ? shell::Spelling(*word.shape) : word.text;
}

// A file may be named as REVISION:PATH, :STAGE:PATH or RANGE:PATH.
void AddGitFile(const Word& word, GitCall& call) {
  static const RE2 has_magic(":[(!^/].*");
  if (word.dynamic() || RE2::FullMatch(word.text, has_magic)) return;
  call.files.push_back(word);
  if (const std::size_t colon = word.text.rfind(':'); colon != std::string::npos)
    call.files.push_back(shell::Literal(word.text.substr(colon + 1)));
}

// Says whether the option puts a summary in the place of the changes.
bool TakeGitOption(const std::string& option, GitCall& call) {
  static const RE2 selects(
      R"((?s)-n?\d+|-[imEFg]|--(max-count|skip|author|committer|grep|since|until|after|before|)"
      R"(branches|tags|remotes|all|cached|staged|(no-)?merges|first-parent|reverse|follow|)"
      R"(all-match|invert-grep|(topo|date)-order|merge-base|left-right)(=.*)?)");
  static const RE2 presents(
      R"((?s)-[wbzR]|-M\d*%?|--(oneline|graph|(no-)?(decorate|color|abbrev|abbrev-commit|notes)|)"
      R"(format|pretty|date|relative(-date)?|(no|find)-renames|minimal|patience|histogram|)"
      R"(ignore-[a-z-]+|exit-code|no-ext-diff|no-prefix|parents|show-signature|no-index)(=.*)?)");
  static const RE2 summarizes(
      R"(-s|--((num|short|dir)?stat|(compact-)?summary|name-(only|status)|raw|no-patch|quiet)(=.*)?)");
  static const RE2 patches(
      R"((?s)-[puW]|-U\d*|--(patch|unified|word-diff|color-(words|moved)|check|binary)(=.*)?)");
  static const RE2 filters_by_status("--diff-filter=.*");
  call.ignores_index |= option == "--no-index";
  if (RE2::FullMatch(option, summarizes)) return true;
  if (RE2::FullMatch(option, selects)) {
    call.selection.push_back(option);
  } else if (RE2::FullMatch(option, patches)) {
    call.prints_changes = true;
  } else if (RE2::FullMatch(option, filters_by_status)) {
    // With a count, it changes which commits are shown.
    call.has_unknown_option |= call.subcommand == "log";
  } else if (!RE2::FullMatch(option, presents)) {
    // Even -S and -G, which print no line, tell what a file holds.
    call.has_unknown_option = call.prints_changes = true;
  }
  return false;
}

void ReadHistoryArguments(Words arguments, GitCall& call) {
  static const RE2 valued(
      "-[nSGL]|--(max-count|skip|author|committer|grep|since|until|after|before|date|diff-filter)");
  bool summarizes = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    std::string text = ArgumentOf(arguments[i]);
    if (!call.paths.empty() || text == "--" || !text.starts_with('-')) {
      if (text != "--") AddGitFile(arguments[i], call);
      (call.paths.empty() && text != "--" ? call.operands : call.paths).push_back(std::move(text));
      continue;
    }
    if (i + 1 < arguments.size() && RE2::FullMatch(text, valued))
      text.append(text.size() > 2 ? "=" : "").append(ArgumentOf(arguments[++i]));
    if (text.starts_with("-L")) AddGitFile(shell::Literal(text), call);
    summarizes |= TakeGitOption(text, call);
  }
  call.prints_changes |= call.subcommand != "log" && !summarizes;
}

void ReadBlameArguments(Words arguments, GitCall& call) {
  std::vector<Word> kept;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].text.starts_with("-L")) kept.push_back(arguments[i]);
    if (arguments[i].text == "-L") ++i;
  }
  for (const Word& word : PathLikeWords(kept)) AddGitFile(word, call);
}

// Applies each -C among git's own `options`.
void Relocate(Words options, GitCall& call) {
  constexpr std::size_t kOptionsMax = 32;
  for (std::size_t i = std::min(options.size(), kOptionsMax); i-- > 1;) {
    const Word& folder = options[i];
    if (options[i - 1].text != "-C" || !folder.shape) continue;
    for (Word& file : call.files) {
      if (!file.shape || file.shape->starts_with('/')) continue;
      file.text.insert(0, folder.text + "/");
      file.shape->insert(0, *folder.shape + "/");
    }
  }
}

}  // namespace

GitCall ReadGitCall(Words words) {
  static const RE2 verbose("-[a-z]*v[a-z]*|--v.*");
  static const RE2 searches_changes("(?s)-[SGL].*");
  const std::size_t index = shell::SubcommandIndex(words);
  if (index == words.size()) return {};
  const std::string& name = words[index].text;
  const Words arguments = words.subspan(index + 1);
  GitCall call{name};
  if (name == "diff" || name == "show" || name == "log") {
    ReadHistoryArguments(arguments, call);
  } else if (name == "blame") {
    ReadBlameArguments(arguments, call);
  } else if (name == "status" && AnyWord(arguments, verbose)) {
    call.prints_changes = true;
  } else if (name == "shortlog" && AnyWord(arguments, searches_changes)) {
    call.has_unknown_option = call.prints_changes = true;
  } else {
    return {};
  }
  Relocate(words.first(index), call);
  return call;
}

}  // namespace modrail::rules

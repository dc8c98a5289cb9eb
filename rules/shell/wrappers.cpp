#include "rules/shell/wrappers.hpp"

#include <algorithm>
#include <array>

#include <re2/re2.h>

namespace modrail::shell {
namespace {

struct Wrapper {
  std::string_view name;
  std::string_view valued_flags;  // The short options that take a value.
  std::size_t operands;           // Before the command.
  bool plain;
};

constexpr std::array<Wrapper, 30> kWrappers{{
    {"timeout", "sk", 1, true},
    {"time", "fo", 0, true},
    {"nice", "n", 0, true},
    {"nohup", "", 0, true},
    {"stdbuf", "ioe", 0, true},
    {"command", "", 0, true},
    {"builtin", "", 0, true},
    {"noglob", "", 0, true},
    {"xargs", "adEILnPs", 0, true},
    {"env", "uCS", 0, false},
    {"exec", "a", 0, false},
    {"sudo", "ugCDhpRTU", 0, false},
    {"doas", "uC", 0, false},
    {"setsid", "", 0, false},
    {"ionice", "cn", 0, false},
    {"flock", "wE", 1, false},
    {"watch", "n", 0, false},
    {"busybox", "", 0, false},
    {"taskset", "", 1, false},
    {"chrt", "TPD", 1, false},
    {"chroot", "", 1, false},
    {"unshare", "RwSG", 0, false},
    {"nsenter", "tSG", 0, false},
    {"setpriv", "", 0, false},
    {"prlimit", "po", 0, false},
    {"runuser", "ugG", 0, false},
    {"systemd-run", "upEMH", 0, false},
    {"strace", "oepsEuP", 0, false},
    {"valgrind", "", 0, false},
    {"unbuffer", "", 0, false},
}};

const Wrapper* FindWrapper(std::string_view name) {
  const auto* found = std::ranges::find(kWrappers, name, &Wrapper::name);
  return found == kWrappers.end() ? nullptr : found;
}

// Where the wrapped command may begin. A long option may or may not take the next word.
std::vector<std::size_t> CommandStarts(const Wrapper& wrapper, Words words) {
  std::vector<std::size_t> starts;
  bool after_long_option = false;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string& text = words[i].text;
    const bool assigns =
        (wrapper.name == "env" || wrapper.name == "sudo") && text.find('=') != std::string::npos;
    const bool may_be_value =
        std::exchange(after_long_option, text.starts_with("--") && text.size() > 2 &&
                                             text.find('=') == std::string::npos);
    if (text.starts_with('-') && !text.starts_with("--")) {
      if (text.find_first_of(wrapper.valued_flags) == text.size() - 1) ++i;
    } else if (!text.starts_with('-') && !assigns) {
      if (i + wrapper.operands < words.size()) starts.push_back(i + wrapper.operands);
      if (!may_be_value && !words[i].dynamic()) break;
    }
  }
  return starts;
}

bool OnlyLooksUp(Words words) {
  return words[0].text == "command" && words.size() > 1 &&
         (words[1].text == "-v" || words[1].text == "-V");
}

std::string Joined(Words words) {
  std::string text;
  for (const Word& word : words) text += word.text + " ";
  return text;
}

Words AfterShellOptions(Words words) {
  static const RE2 takes_value("[-+][a-zA-Z]*[oO]|--(rcfile|init-file)");
  while (!words.empty() && (words[0].text.starts_with('-') || words[0].text.starts_with('+'))) {
    words = words.subspan(words.size() > 1 && RE2::FullMatch(words[0].text, takes_value) ? 2 : 1);
  }
  return words;
}

}  // namespace

std::vector<std::string> InnerScripts(Words words) {
  static const RE2 shell("(ba|da|z|k)?sh|su|runuser|script|flock|env");
  static const RE2 script_flag("-[a-zA-Z]*c[a-zA-Z]*|--command|-S");
  const std::string program = ProgramOf(words);
  const Words rest = words.subspan(words.size() > 1 && words[1].text == "--" ? 2 : 1);
  if (program == "eval") return {Joined(rest)};
  if (program == "trap" && rest.size() > 1 && !rest[0].text.starts_with('-')) return {rest[0].text};
  if (program == "watch") {
    const auto starts = CommandStarts(*FindWrapper(program), words);
    return {starts.empty() ? "" : Joined(words.subspan(starts[0]))};
  }
  if (!RE2::FullMatch(program, shell)) return {};
  const auto flag = std::ranges::find_if(words, [&](const Word& word) {
    return RE2::FullMatch(word.text, script_flag) && (program == "env") == (word.text == "-S");
  });
  const Words after = AfterShellOptions({flag, words.end()});
  return after.empty() ? std::vector<std::string>() : std::vector{after[0].text};
}

bool RunsItsInput(Words words) {
  static const RE2 shell("(ba|da|z|k)?sh|source|\\.");
  static const RE2 reads_input("-[a-zA-Z]*s[a-zA-Z]*");
  static const RE2 only_prints("--version|--help|-n");
  static const RE2 input("/dev/(stdin|fd/.*)");
  if (!RE2::FullMatch(ProgramOf(words), shell)) return false;
  const Words operands = AfterShellOptions(words.subspan(1));
  const auto has_option = [&](const RE2& option) {
    return std::any_of(words.begin() + 1, words.end() - std::ssize(operands),
                       [&](const Word& word) { return RE2::FullMatch(word.text, option); });
  };
  return !has_option(only_prints) &&
         (operands.empty() || has_option(reads_input) || RE2::FullMatch(operands[0].text, input));
}

std::vector<Words> InnerCommands(Words words) {
  std::vector<Words> inner;
  if (const Wrapper* wrapper = FindWrapper(ProgramOf(words));
      wrapper != nullptr && !OnlyLooksUp(words)) {
    for (const std::size_t start : CommandStarts(*wrapper, words))
      inner.push_back(words.subspan(start));
  }
  static const RE2 runs("-(exec|ok)(dir)?");
  for (auto each = words.begin(); ProgramOf(words) == "find" && each != words.end(); ++each) {
    if (!RE2::FullMatch(each->text, runs)) continue;
    const auto end = std::find_if(
        each, words.end(), [](const Word& word) { return word.text == ";" || word.text == "+"; });
    if (end - each > 1) inner.emplace_back(each + 1, end);
    each = end - 1;
  }
  return inner;
}

std::string ProgramOf(Words words) {
  return words.empty() ? "" : words[0].text.substr(words[0].text.rfind('/') + 1);
}

Words WithoutPlainWrappers(Words words) {
  while (!words.empty() && !OnlyLooksUp(words)) {
    const Wrapper* wrapper = FindWrapper(words[0].text);
    if (wrapper == nullptr || !wrapper->plain) break;
    const auto starts = CommandStarts(*wrapper, words);
    // The flags of these two can write files or change the command.
    const bool bare_only = wrapper->name == "xargs" || wrapper->name == "time";
    if (starts.size() != 1 || (bare_only && starts[0] != 1) ||
        std::ranges::any_of(words.first(starts[0]), &Word::dynamic))
      break;
    words = words.subspan(starts[0]);
  }
  return words;
}

}  // namespace modrail::shell

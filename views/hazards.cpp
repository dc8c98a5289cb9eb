#include "views/hazards.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include <re2/re2.h>

#include "platform/files.hpp"
#include "rules/path_judge.hpp"
#include "rules/programs.hpp"
#include "rules/shell/flags.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail {
namespace {

bool SpeaksOfSecret(const std::string& text) {
  static const RE2 terms(
      "(?i)authorization|bearer|cookie|secret|passw|passphrase|credential|"
      "(api|access|private|license)[_-]?key|tokens?([^a-z]|$)");
  return RE2::PartialMatch(text, terms);
}

bool LooksLikeSecret(const std::string& text) {
  static const RE2 shapes(
      R"(://[^/\s]*@|(?i:(^|[^a-z])(key|sig|signature|auth|pass|pwd)[=:])|)"
      R"(\b(sk-|[sr]k_|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w-]{8})");
  static const RE2 long_run("([A-Za-z0-9]{20,})");
  std::string run;
  for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, long_run, &run);) {
    if (std::ranges::any_of(run, absl::ascii_isdigit)) return true;
  }
  return RE2::PartialMatch(text, shapes);
}

// By any of its names, and also where another flag is short for it.
bool HasFlagNamed(shell::Words words, const RE2& names) {
  const auto fits = [&](const std::string& name) { return RE2::FullMatch(name, names); };
  return std::ranges::any_of(
      shell::FlagsInEffect(shell::ReadArguments(words)),
      [&](const shell::Flag& flag) { return std::ranges::any_of(shell::NamesOf(flag), fits); });
}

bool GitMayDiscard(shell::Words words) {
  static const RE2 discards(
      "clean|restore|rebase|gc|reflog|update-ref|checkout-index|read-tree|filter-repo");
  static const RE2 overwrites("--(mirror|amend|force.*)|-B");
  static const RE2 begins_branch("-b");
  static const RE2 forces_or_deletes_ref("[+:].*");
  const std::string& subcommand = words[shell::ReadArguments(words).subcommand].text;
  // Nothing tells a branch from a file whose changes would be lost.
  if (subcommand == "checkout" && !HasFlagNamed(words, begins_branch)) return true;
  return RE2::FullMatch(subcommand, discards) || HasFlagNamed(words, overwrites) ||
         rules::AnyWord(words, forces_or_deletes_ref);
}

// Those that manage machines and services have too many verbs, so the harmless ones are listed.
bool MayChangeService(const std::string& program, shell::Words arguments) {
  static const RE2 manages(
      "terraform|tofu|terragrunt|pulumi|cdk|sam|serverless|helm|oc|aws|gcloud|gsutil|az|rclone|"
      "fly|heroku|vercel|netlify|wrangler|firebase|supabase|gh|glab|service|.*ctl");
  static const RE2 looks(
      "(get|list|describe)(-.*)?|ls|show|view|status|logs|checks|diff|plan|preview|validate|fmt|"
      "lint|template|synth|top|(--)?version");
  return RE2::FullMatch(program, manages) && !rules::AnyWord(arguments, looks);
}

}  // namespace

std::vector<std::string> PossiblePathsOf(shell::Words words) {
  static const RE2 address(R"(https?://\S*)");
  static const RE2 short_flags("^-[a-zA-Z]+");
  std::vector<std::string> paths;
  for (const shell::Word& word : words.subspan(1)) {
    std::string text = word.text;
    RE2::GlobalReplace(&text, address, "");
    RE2::Replace(&text, short_flags, "");
    const std::vector<std::string> parts =
        absl::StrSplit(text, absl::ByAnyChar("=@:,;<{}"), absl::SkipEmpty());
    paths.insert(paths.end(), parts.begin(), parts.end());
    if (parts.size() > 1) paths.push_back(std::move(text));
  }
  return paths;
}

bool IsNamedAsCredential(const std::string& path) {
  static const RE2 names(
      R"((?i)(^|/)(id_(rsa|dsa|ecdsa|ed25519)[^/]*|kubeconfig|)"
      R"((keys|secrets?|credentials?|passwords?)(\.(json|ya?ml|toml|ini|txt|csv))?)(/|$)|)"
      R"(\.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|gpg|env|tfstate|tfvars)$)");
  return RE2::PartialMatch(path, names);
}

bool NamesGuardedPath(shell::Words words, const std::filesystem::path& root) {
  // Go's ./... is neither hidden nor above.
  static const RE2 hidden_or_above(R"(^~|(^|/)\.([^./]|\.(/|$)|\.+[^./]))");
  return std::ranges::any_of(PossiblePathsOf(words), [&](std::string path) {
    if (path == "/dev/null") return false;
    if (path.starts_with('/')) {
      if (!root.has_relative_path() || !IsWithin(path, root)) return true;
      path = std::filesystem::path(path).lexically_relative(root);
    }
    return RE2::PartialMatch(path, hidden_or_above) || IsNamedAsCredential(path) ||
           rules::IsProtected("/" + path);
  });
}

bool MayShowSecret(shell::Words words) {
  static const RE2 keepers(
      "printenv|pass|gopass|op|bw|vault|sops|age|gpg2?|security|keyring|keytool|ssh-.*");
  static const RE2 signs_in("auth|login|--?(key|pass|pwd|auth)");
  static const RE2 clients("curl|wget|https?|xh");
  static const RE2 gives_identity("-[ubHa]|--(proxy-)?user|--header");
  const std::string program = shell::ProgramOf(words);
  return RE2::FullMatch(program, keepers) || rules::AnyWord(words, signs_in) ||
         (RE2::FullMatch(program, clients) && HasFlagNamed(words, gives_identity)) ||
         std::ranges::any_of(words, [](const shell::Word& word) {
           return SpeaksOfSecret(word.text) || LooksLikeSecret(word.text);
         });
}

bool MayDestroy(shell::Words words) {
  static const RE2 programs(
      "rmdir|unlink|shred|rimraf|trash(-.*)?|dd|mkfs.*|wipefs|[fg]disk|parted|u?mount|pkill|"
      "killall|reboot|shutdown|halt|poweroff|chown|chgrp|drop(db|user)|(user|group)del|iptables");
  // A program, a subcommand or a flag, or a part of one, as in db:drop and --force-with-lease.
  static const RE2 verbs(
      R"((?i)(-X|[\w:=-]*[:=_-])?()"
      "rm|rmi|del|delete|remove|destroy|drop|purge|prune|wipe|erase|clear|flush|reset|truncate|"
      "uninstall|kill|terminate|down|drain|force|hard|discard|overwrite|auto-approve|"
      "apply|deploy|(un)?publish|migrate|rollback|downgrade|revoke"
      R"()([:=_-][\w:=-]*)?)");
  static const RE2 forces("--(force|delete)");
  static const RE2 recurses("--recursive");
  const std::string program = shell::ProgramOf(words);
  return RE2::FullMatch(program, programs) || RE2::FullMatch(program, verbs) ||
         rules::AnyWord(words.subspan(1), verbs) || HasFlagNamed(words, forces) ||
         (program == "chmod" && HasFlagNamed(words, recurses)) ||
         (program == "git" && GitMayDiscard(words)) || MayChangeService(program, words.subspan(1));
}

bool IsHarmlessMcpTool(const std::string& tool, const Json& input) {
  static const RE2 word_start("([a-z])([A-Z])");
  // The verb may follow the name of a product, as in slack_list_channels.
  static const RE2 reads(
      "([a-z0-9]+[_-])?(get|list|read|search|find|view|show|describe|lookup|count)([_-].*)?");
  static const RE2 acts(
      "(^|[_-])(and|or|query|create|add|insert|set|update|edit|write|replace|delete|remove|clear|"
      "drop|move|send|post|apply|mark|save|upload|env)($|[_-])");
  static const RE2 names_place("(?i).*(path|file|filename|url|uri)s?");
  std::string name = tool.substr(tool.rfind("__") + 2);
  RE2::GlobalReplace(&name, word_start, "\\1_\\2");
  absl::AsciiStrToLower(&name);
  for (auto member = input.begin(); input.is_object() && member != input.end(); ++member) {
    if (RE2::FullMatch(member.key(), names_place)) return false;
  }
  return RE2::FullMatch(name, reads) && !RE2::PartialMatch(name, acts) && !SpeaksOfSecret(name);
}

}  // namespace modrail

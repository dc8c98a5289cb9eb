#include "rules/shell/subcommands.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <utility>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::shell {
namespace {

// Each list has a space between its members.
struct Commander {
  std::string_view programs;
  std::string_view valued;  // Its own options that take the next word. Any other takes none.
  int levels;               // Of subcommands, before each of which those may stand.
};

constexpr std::array<Commander, 27> kCommanders{{
    {"git",
     "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source "
     "--shallow-file",
     1},
    {"gh glab", "-R --repo --hostname", 2},
    {"hg", "-R --repository --cwd --config --encoding --color --pager", 1},
    {"jj", "-R --repository --at-op --at-operation --config --config-file --color", 2},
    {"svn", "--username --password --config-dir --config-option", 1},
    {"docker podman nerdctl docker-compose podman-compose",
     "-c --context -H --host -l --log-level --config --tlscacert --tlscert --tlskey --url "
     "--connection --root --runroot --identity -n --namespace -f --file -p --project-name "
     "--profile "
     "--env-file --project-directory --ansi --progress --parallel --builder",
     2},
    {"kubectl oc",
     "-n --namespace --context --cluster --user --kubeconfig -s --server --token --as --as-group "
     "--as-uid --cache-dir --certificate-authority --client-certificate --client-key "
     "--request-timeout --tls-server-name --username --password -v --v --profile -o --output -l "
     "--selector",
     3},
    {"helm",
     "-n --namespace --kube-context --kubeconfig --kube-apiserver --kube-token --kube-as-user "
     "--kube-as-group --kube-ca-file --registry-config --repository-cache --repository-config "
     "--burst-limit --qps",
     2},
    {"aws",
     "--profile --region --output --endpoint-url --query --color --ca-bundle --cli-read-timeout "
     "--cli-connect-timeout --cli-binary-format",
     2},
    {"gcloud",
     "--project --account --configuration --format --verbosity --billing-project --flags-file "
     "--impersonate-service-account --access-token-file --zone --region",
     4},
    {"gsutil", "-h -o -u -i", 1},
    {"az", "--subscription -o --output --query", 3},
    {"terraform tofu", "", 1},
    {"pulumi", "-C --cwd -s --stack --color -v --verbose", 2},
    {"npm",
     "-C --prefix -w --workspace --registry --userconfig --globalconfig --cache --loglevel --tag "
     "--otp --access --scope --location --omit --include",
     2},
    {"pnpm", "-C --dir -F --filter --filter-prod --registry --loglevel --reporter --store-dir", 2},
    {"yarn bun", "--cwd --registry --cache-folder --modules-folder --mutex -c --config -F --filter",
     2},
    {"cargo rustup", "-C -Z --config --color", 1},
    {"go", "-C", 1},
    {"pip pip3",
     "--python --log --proxy --retries --timeout --cert --client-cert --cache-dir --trusted-host "
     "--exists-action --keyring-provider --use-feature",
     1},
    {"uv", "--directory --project --config-file --cache-dir --color --allow-insecure-host", 2},
    {"poetry", "-C --directory -P --project", 1},
    {"apt apt-get", "-o --option -c --config-file -t --target-release -a", 1},
    {"dnf yum", "-c --config --installroot --enablerepo --disablerepo --releasever --setopt -x", 1},
    {"systemctl",
     "-H --host -M --machine -t --type -p --property -s --signal --state --root -n --lines -o "
     "--output --job-mode",
     1},
    {"make", "-C --directory -f --file --makefile -I --include-dir -o -W", 1},
    {"just", "-f --justfile -d --working-directory --shell --color --dotenv-path", 1},
}};

constexpr std::size_t kGuessesMax = 4;

bool Lists(std::string_view list, std::string_view member) {
  return member.size() < list.size() + 1 &&
         Concat(" ", list, " ").find(Concat(" ", member, " ")) != std::string::npos;
}

const Commander* FindCommander(Words words) {
  const std::string program = ProgramOf(words);
  const auto* found = std::ranges::find_if(
      kCommanders, [&](const Commander& each) { return Lists(each.programs, program); });
  return found == kCommanders.end() ? nullptr : found;
}

bool IsOption(const Word& word) {
  // As in `cargo +nightly publish`.
  return word.text.size() > 1 && word.text.find_first_of("-+") == 0;
}

// The index of the first word from `from` on that is no option and no option's value.
std::size_t SkipOptions(const Commander& commander, Words words, std::size_t from) {
  while (from < words.size() && IsOption(words[from]))
    from += Lists(commander.valued, words[from].text) ? 2 : 1;
  return std::min(from, words.size());
}

Reading Joining(std::vector<Word> head, Words rest, bool certain) {
  head.insert(head.end(), rest.begin(), rest.end());
  return {std::move(head), certain};
}

// `git -c alias.x=commit x` may be any subcommand.
bool DefinesAlias(Words options) {
  return std::ranges::any_of(options, [](const Word& word) {
    return absl::StartsWithIgnoreCase(word.text, "alias.") ||
           absl::StartsWithIgnoreCase(word.text, "--config-env=alias.");
  });
}

std::vector<Reading> KnownReadings(const Commander& commander, Words words) {
  std::vector<Reading> readings;
  std::vector<Word> head{words[0]};
  std::size_t next = 1;
  for (int level = 0; level < commander.levels && next < words.size(); ++level) {
    const std::size_t name = SkipOptions(commander, words, next);
    if (name == words.size()) break;
    if (name > next) readings.push_back(Joining(head, words.subspan(name), true));
    if (DefinesAlias(words.subspan(next, name - next)))
      readings.push_back({{words[0], {{kUnknown}}}, false});
    head.push_back(words[name]);
    next = name + 1;
  }
  return readings;
}

// Any option but --name=value may or may not take the word behind it.
std::vector<Reading> GuessedReadings(Words words) {
  static const RE2 takes_no_subcommand(
      "echo|printf|ls|cat|[ef]?grep|rg|head|tail|wc|find|test|which|command|type|man|sed|awk");
  std::vector<Reading> readings;
  if (RE2::FullMatch(ProgramOf(words), takes_no_subcommand)) return readings;
  bool certain = true;
  bool may_be_value = false;
  for (std::size_t i = 1; i < words.size() && readings.size() < kGuessesMax; ++i) {
    if (IsOption(words[i])) {
      may_be_value = words[i].text.find('=') == std::string::npos;
      certain = certain && !may_be_value;
      continue;
    }
    // An expansion behind options is far more often a value or a file than a subcommand.
    if (i > 1 && !words[i].dynamic())
      readings.push_back(Joining({words[0]}, words.subspan(i), certain));
    if (!std::exchange(may_be_value, false)) break;
  }
  return readings;
}

}  // namespace

std::vector<Reading> WithoutGlobalOptions(Words words) {
  if (words.size() < 3) return {};
  const auto is_early_option = [&] {
    constexpr std::size_t kLevelsMax = 4;
    return std::ranges::any_of(words.first(std::min(words.size() - 1, kLevelsMax + 1)), IsOption);
  };
  if (!is_early_option()) return {};
  const Commander* commander = FindCommander(words);
  return commander != nullptr ? KnownReadings(*commander, words) : GuessedReadings(words);
}

std::size_t SubcommandIndex(Words words) {
  const Commander* commander = FindCommander(words);
  return commander != nullptr ? SkipOptions(*commander, words, 1) : words.size();
}

bool IsMessage(Words words, std::size_t index) {
  static const RE2 git_writes("commit|tag|merge|stash|notes");
  static const RE2 git_option("-[aqsvn]*m|--message");
  static const RE2 forge_option("-[bt]|--(body|title|notes|description)");
  if (index < 3 || words[index].splits || !words[index - 1].text.starts_with('-')) return false;
  // Unquoted, an expansion may bring further words.
  const std::string& raw = words[index].raw;
  if (words[index].dynamic() && !(raw.starts_with('"') && raw.ends_with('"'))) return false;
  const std::string program = ProgramOf(words);
  const std::string& option = words[index - 1].text;
  // The option may itself be the value of the one before it.
  const auto introduces = [&](const RE2& regex) {
    return RE2::FullMatch(option, regex) && !RE2::FullMatch(words[index - 2].text, regex);
  };
  if (program == "gh" || program == "glab") return introduces(forge_option);
  if (program != "git" || !introduces(git_option)) return false;
  constexpr std::size_t kSearchedMax = 32;  // This is asked of each word.
  const Words before = words.first(std::min(index, kSearchedMax));
  const std::size_t subcommand = SubcommandIndex(before);
  return subcommand < before.size() && RE2::FullMatch(words[subcommand].text, git_writes);
}

}  // namespace modrail::shell

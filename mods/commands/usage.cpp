#include "mods/commands/usage.hpp"

#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/commands/expansion.hpp"
#include "mods/commands/mentions.hpp"
#include "mods/common/model_aliases.hpp"
#include "platform/files.hpp"

namespace modrail::mods::commands {
namespace {

constexpr const char* kNotesKey = "notes";
// About 5,000 and 25,000 tokens.
constexpr std::size_t kReturnedBytesMax = 20'000;
constexpr std::size_t kAllReturnedBytesMax = 100'000;

using Texts = std::vector<std::string>;

template <class T>
Task<> ChangeStored(Host& host, const char* key, std::function<void(T&)> change) {
  while (true) {
    const StateValue stored = (co_await host.GetState(key)).value();
    const T before = stored.value.is_null() ? T() : FromJson<T>(stored.value).value();
    T after = before;
    change(after);
    if (after == before) co_return;
    const auto version = host.session().edition < 2 ? std::nullopt : std::optional(stored.version);
    if ((co_await host.SetState(key, ToJson(after), version)).value().is_set) co_return;
  }
}

std::string RuleForOwnFiles(const Host& host, const SlashCommand& skill) {
  static const RE2 special(R"([*?\[\]{}\\])");
  std::string folder = FolderThere(host.session(), skill);
  RE2::GlobalReplace(&folder, special, R"(\\\0)");
  return Concat("Read(/", folder, "/**)");
}

Texts EntriesForRun(const SlashCommand& command) {
  Texts entries = command.allowed_tools;
  if (command.limits) entries.push_back(kLimitsMark + command.FullName());
  return entries;
}

Task<> Begin(Host& host, const SlashCommand& command) {
  const bool lies_outside = command.is_skill() && !IsWithin(command.folder, host.session().root);
  if (lies_outside || !EntriesForRun(command).empty()) {
    co_await ChangeStored<Texts>(host, kGrantsKey, [&](Texts& entries) {
      std::ranges::copy(EntriesForRun(command), std::back_inserter(entries));
      if (lies_outside && std::ranges::count(entries, RuleForOwnFiles(host, command)) == 0)
        entries.push_back(RuleForOwnFiles(host, command));
    });
  }
  if (!command.has_hooks) co_return;
  co_await ChangeStored<Texts>(host, kHookedKey, [&](Texts& names) {
    if (std::ranges::count(names, command.file) == 0) names.push_back(command.file);
  });
}

// A bare name means nothing to another provider.
std::string ModelFor(const Host& host, const SlashCommand& command) {
  if (command.model.empty() || command.model.find('/') != std::string::npos) return command.model;
  const std::string meant = host.ModelFor(command.model);
  if (IsModelAlias(command.model)) return meant == host.model() ? "" : meant;
  return host.model().starts_with("anthropic/") ? meant : "";
}

void NoteUse(Notes& notes, const SlashCommand& command, const std::string& text) {
  std::erase_if(notes.loaded,
                [&](const LoadedText& each) { return each.name == command.FullName(); });
  notes.loaded.push_back(
      {command.FullName(),
       Concat(Head(text, kReturnedBytesMax),
              text.size() > kReturnedBytesMax ? "\n[The rest is cut. Load the skill again for it.]"
                                              : "")});
  std::size_t bytes = 0;
  for (const LoadedText& each : notes.loaded) bytes += each.text.size();
  while (bytes > kAllReturnedBytesMax) {
    bytes -= notes.loaded.front().text.size();
    notes.loaded.erase(notes.loaded.begin());
  }
}

// The subagent takes over the state, and so what the command allows and disallows.
Task<Result<Use>> Fork(Host& host, const SlashCommand& command, Expansion expansion) {
  Texts parts = co_await AttachMentions(host, std::move(expansion.written));
  parts.insert(parts.begin(), std::move(expansion.text));
  AgentRequest request{command.agent, absl::StrJoin(parts, "\n\n"), "/" + command.FullName()};
  if (const std::string model = ModelFor(host, command); !model.empty()) request.model = model;
  BOOST_OUTCOME_CO_TRY(const RunResult run, co_await host.RunAgent(std::move(request)));
  if (run.error)
    co_return Error{run.error->code, "its subagent did not finish: " + run.error->message};
  co_return Use{
      Concat("A subagent has carried out /", command.FullName(), ". Its answer:\n\n", run.result),
      "", true};
}

// As the other mods would have the model read it.
Task<Result<Expansion>> Reworded(Host& host, const SlashCommand& command, Expansion expansion) {
  SkillPrompt prompt{.skill = command.FullName(),
                     .text = std::move(expansion.text),
                     .path = command.file,
                     .source = command.source,
                     .frontmatter = command.front_matter};
  if (!command.plugin.empty()) prompt.plugin_name = command.plugin;
  BOOST_OUTCOME_CO_TRY(expansion.text, co_await host.Request(std::move(prompt)));
  co_return expansion;
}

Task<> Withdraw(Host& host, const SlashCommand& command) {
  co_await ChangeStored<Texts>(host, kGrantsKey, [&](Texts& entries) {
    for (const std::string& entry : EntriesForRun(command)) {
      if (const auto found = std::ranges::find(entries, entry); found != entries.end())
        entries.erase(found);
    }
  });
}

}  // namespace

Task<Notes> ReadNotes(Host& host) {
  const Json stored = (co_await host.GetState(kNotesKey)).value().value;
  co_return stored.is_null() ? Notes() : FromJson<Notes>(stored).value();
}

Task<> ChangeNotes(Host& host, std::function<void(Notes&)> change) {
  return ChangeStored<Notes>(host, kNotesKey, std::move(change));
}

// A subagent stays under the limits of the command that its parent runs, and a skill's files stay
// readable for as long as the model may remember it.
Task<> EndLastCommand(Host& host, const std::vector<const SlashCommand*>& all) {
  const auto& agent = host.session().agent;
  const auto lasts = [&](const std::string& entry) {
    if (agent && (agent->spawned_by == kCommandsMod || entry.starts_with(kLimitsMark))) return true;
    return std::ranges::any_of(all, [&](const SlashCommand* each) {
      return each->is_skill() && entry == RuleForOwnFiles(host, *each);
    });
  };
  // The first edition wrote the state even if it stayed the same.
  if (host.session().edition < 2) {
    const Json stored = (co_await host.GetState(kGrantsKey)).value().value;
    if (stored.empty()) co_return;
    Texts last = stored;
    std::erase_if(last, std::not_fn(lasts));
    (co_await host.SetState(kGrantsKey, last)).value();
    co_return;
  }
  co_await ChangeStored<Texts>(host, kGrantsKey,
                               [&](Texts& entries) { std::erase_if(entries, std::not_fn(lasts)); });
  co_await ChangeNotes(host, [&](Notes& notes) {
    if (agent) notes = {.folders = notes.folders};
    notes.model.clear();
    notes.effort.clear();
  });
}

Task<Result<Use>> UseCommand(Host& host, const SlashCommand& command, std::string arguments,
                             Starter starter) {
  if (command.refusal)
    co_return Error{ErrorCode::kRefused,
                    Concat("/", command.FullName(), " is refused: ", *command.refusal)};
  co_await Begin(host, command);
  Result<Expansion> expanded = co_await Expanded(host, command, std::move(arguments), starter);
  const bool is_first_edition = host.session().edition < 2;
  if (expanded && !is_first_edition)
    expanded = co_await Reworded(host, command, std::move(expanded).value());
  if (expanded && expanded.value().text.empty())
    expanded = Error{ErrorCode::kInvalidArgument, command.file + " is empty"};
  if (!expanded) {
    if (!is_first_edition) co_await Withdraw(host, command);
    co_return expanded.error();
  }
  Use use{expanded.value().text, expanded.value().written};
  if (is_first_edition) co_return use;
  if (!command.agent.empty()) {
    Result<Use> forked = co_await Fork(host, command, std::move(expanded).value());
    co_await Withdraw(host, command);
    co_return forked;
  }
  co_await ChangeNotes(host, [&](Notes& notes) {
    if (command.is_skill()) NoteUse(notes, command, use.text);
    if (const std::string model = ModelFor(host, command); !model.empty()) notes.model = model;
    if (!command.effort.empty()) notes.effort = command.effort;
  });
  co_return use;
}

std::vector<std::string> TextsAfterCompaction(const Notes& notes) {
  Texts texts;
  for (const LoadedText& each : notes.loaded)
    texts.push_back(Concat("The skill ", each.name,
                           " was loaded earlier. Keep to it where it still applies, but do not "
                           "repeat what is done.\n\n",
                           each.text));
  return texts;
}

}  // namespace modrail::mods::commands

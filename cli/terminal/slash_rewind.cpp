#include "cli/terminal/slash_rewind.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "cli/inner_command.hpp"
#include "cli/terminal/past_sessions.hpp"
#include "cli/terminal/picker.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/history/ledger.hpp"

namespace modrail::cli {
namespace {

constexpr std::int64_t kOfferedPromptsMax = 15;

enum class RewindScope { kBoth, kFiles, kConversation };

struct RewindWish {
  std::optional<RewindScope> scope;
  std::optional<std::int64_t> prompts;  // How many to go back by.
  std::vector<std::string> flags;       // For `modrail rewind`.

  bool Has(const char* flag) const { return std::ranges::count(flags, flag) > 0; }
};

Result<RewindWish> ParseRewindWish(const std::string& text) {
  static const std::map<std::string, RewindScope> scopes{
      {"both", RewindScope::kBoth},
      {"files", RewindScope::kFiles},
      {"conversation", RewindScope::kConversation}};
  RewindWish wish;
  const std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipWhitespace());
  for (const std::string& word : words) {
    if (std::int64_t count = 0; absl::SimpleAtoi(word, &count) && count > 0) {
      wish.prompts = count;
    } else if (scopes.contains(word)) {
      wish.scope = scopes.at(word);
    } else if (word == "--force" || word == "--dry-run" || word == "--undo") {
      wish.flags.push_back(word);
    } else {
      return Error{ErrorCode::kInvalidArgument,
                   "/rewind takes files, conversation or both, a number of prompts, --force, "
                   "--dry-run and --undo"};
    }
  }
  if (wish.scope == RewindScope::kConversation && !wish.flags.empty())
    return Error{ErrorCode::kInvalidArgument, wish.flags[0] + " is only for files"};
  if (wish.Has("--undo") && wish.prompts)
    return Error{ErrorCode::kInvalidArgument, "--undo takes back the last rewind, and no number"};
  if (wish.scope && !wish.prompts) wish.prompts = 1;
  return wish;
}

// Says whether the person has answered.
Task<bool> AskForTheRest(RewindWish& wish, const std::vector<PastPrompt>& prompts) {
  if (!wish.prompts) {
    std::vector<std::string> options;
    options.reserve(prompts.size());
    for (const PastPrompt& prompt : prompts) options.push_back(OneLine(prompt.text, 200));
    const auto index = co_await PickOne("Go back to before which prompt?", std::move(options));
    if (!index) co_return false;
    wish.prompts = *index + 1;
  }
  if (wish.scope) co_return true;
  const std::vector<std::string> scopes{"The files and the conversation", "Only the files",
                                        "Only the conversation"};
  const auto index = co_await PickOne("What should go back?", scopes);
  if (index) wish.scope = static_cast<RewindScope>(*index);
  co_return index.has_value();
}

// It closes the session, and says whether the files are as they should be.
Task<Result<bool>> RewindFiles(Conversation& conversation, std::string id,
                               std::vector<std::string> flags) {
  const auto ledger = co_await ReadLedger(*conversation.store, id, snapshots::Depth::kShots);
  if (ledger.entries.empty()) {
    PrintDiagnostic("The session has no snapshot, so the files stay as they are.\n");
    co_return boost::outcome_v2::success(true);
  }
  BOOST_OUTCOME_CO_TRY(co_await conversation.Close("other"));
  flags.insert(flags.begin(), {"rewind", id});
  const auto status = co_await conversation.interrupts.Guard(
      PerformInnerCommand(conversation.arguments, conversation.store, std::move(flags)));
  co_return boost::outcome_v2::success(status == kExitDone);
}

Task<Result<void>> RewindConversation(LoopAccess& loop, SessionOptions last, PastPrompt prompt) {
  Conversation& conversation = loop.conversation;
  BOOST_OUTCOME_CO_TRY(co_await conversation.Close("other"));
  BOOST_OUTCOME_CO_TRY(std::string id,
                       co_await ForkSession(*conversation.store, {last.id, prompt.seq - 1}));
  BOOST_OUTCOME_CO_TRY(co_await conversation.Open({std::move(id), std::move(last.settings)}));
  PrintDiagnostic(Concat("The conversation goes on in a fork, from before this prompt.\n",
                         "All of it is still there: modrail resume ", last.id, "\n"));
  loop.editor.Insert(prompt.text);
  co_return Ok();
}

}  // namespace

Task<Result<void>> RewindInLoop(LoopAccess& loop, std::string text) {
  Conversation& conversation = loop.conversation;
  BOOST_OUTCOME_CO_TRY(RewindWish wish, ParseRewindWish(text));
  if (wish.Has("--undo")) {
    std::string id = loop.rewound_id.value_or(conversation.session->id());
    BOOST_OUTCOME_CO_TRY(co_await RewindFiles(conversation, std::move(id), wish.flags));
    co_return Ok();
  }
  const SessionOptions last{conversation.session->id(), conversation.session->state().settings};
  BOOST_OUTCOME_CO_TRY(const auto prompts,
                       co_await LatestPrompts(*conversation.store, last.id,
                                              wish.prompts.value_or(kOfferedPromptsMax)));
  if (std::ssize(prompts) < wish.prompts.value_or(1))
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("there are only ", prompts.size(), " prompts to go back by")};
  if (co_await conversation.interrupts.Guard(AskForTheRest(wish, prompts)) != true) co_return Ok();
  const PastPrompt& prompt = prompts[*wish.prompts - 1];
  bool goes_on = true;
  if (wish.scope != RewindScope::kConversation) {
    wish.flags.insert(wish.flags.end(), {"--to", Concat(prompt.seq - 1)});
    BOOST_OUTCOME_CO_TRY(goes_on, co_await RewindFiles(conversation, last.id, wish.flags));
    if (goes_on && !wish.Has("--dry-run")) loop.rewound_id = last.id;
  }
  if (!goes_on || wish.scope == RewindScope::kFiles || wish.Has("--dry-run")) co_return Ok();
  co_return co_await RewindConversation(loop, last, prompt);
}

}  // namespace modrail::cli

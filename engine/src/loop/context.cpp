// The stations that keep the conversation within bounds.
#include <algorithm>

#include "engine/src/loop/commands.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/loop/endings.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/attachments.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/session/title.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr const char* kGapMarker = "[Messages were removed here to save room.]";

std::vector<NewResult> NewResults(const Conversation& conversation) {
  const std::vector<Message>& messages = conversation.messages;
  const auto last_reply = std::find_if(messages.rbegin(), messages.rend(), [](const Message& each) {
    return each.role == Role::kAssistant;
  });
  std::vector<NewResult> results;
  for (const Message& message : std::span(last_reply.base(), messages.end())) {
    for (const Block& block : message.content) {
      const auto* reply = std::get_if<ToolReply>(&block);
      if (reply != nullptr && !conversation.moved_results.contains(reply->tool_use_id))
        results.push_back({reply->tool_use_id, ToolResult{reply->content}.text()});
    }
  }
  return results;
}

void MoveResults(Leg& leg, const std::vector<NewResult>& replacements) {
  if (replacements.empty()) return;
  for (NewResult& result : NewResults(leg.state().conversation)) {
    const auto moved = std::ranges::find(replacements, result.tool_use_id, &NewResult::tool_use_id);
    if (moved != replacements.end())
      leg.journal().Write(ResultMoved{result.tool_use_id, moved->text, std::move(result.text)});
  }
}

void CapImages(Leg& leg, std::int64_t bytes_max) {
  const Conversation& conversation = leg.state().conversation;
  std::int64_t bytes = conversation.image_bytes;
  std::int64_t count = 0;
  for (const std::int64_t size : ImageSizes(conversation.messages)) {
    if (bytes <= bytes_max) break;
    bytes -= size;
    ++count;
  }
  if (count > 0) leg.journal().Write(ImagesDropped{count});
}

// Leaves in `calls` and in `results`, the message after it, only what has its other half in the
// other. Results come first and in the order of the calls, as providers demand.
void Pair(Message& calls, Message& results, std::set<std::string>& paired) {
  std::vector<Block> answers;
  std::erase_if(calls.content, [&](const Block& block) {
    const auto* use = std::get_if<ToolUse>(&block);
    if (use == nullptr) return false;
    const auto answer = std::ranges::find_if(results.content, [&](const Block& other) {
      const auto* reply = std::get_if<ToolReply>(&other);
      return reply != nullptr && reply->tool_use_id == use->id;
    });
    if (calls.role != Role::kAssistant || results.role != Role::kUser ||
        answer == results.content.end() || !paired.insert(use->id).second)
      return true;
    answers.push_back(*answer);
    return false;
  });
  std::erase_if(results.content,
                [](const Block& block) { return std::holds_alternative<ToolReply>(block); });
  results.content.insert(results.content.begin(), answers.begin(), answers.end());
}

// Makes whatever a mod answered a conversation that a provider takes.
std::vector<Message> Mended(std::vector<Message> messages, bool model_is_next) {
  std::set<std::string> paired;
  // The empty messages give results at the very start, and calls at the very end, a neighbour to be
  // paired with, so that they are dropped too.
  messages.insert(messages.begin(), Message());
  messages.emplace_back();
  for (std::size_t i = 1; i < messages.size(); ++i) Pair(messages[i - 1], messages[i], paired);
  std::erase_if(messages, [](const Message& message) {
    return std::ranges::all_of(message.content, [](const Block& block) {
      return std::holds_alternative<Thinking>(block);
    });
  });
  const Message gap{Role::kUser, {Text{kGapMarker}}};
  if (messages.empty() || messages.front().role != Role::kUser)
    messages.insert(messages.begin(), gap);
  if (model_is_next && messages.back().role != Role::kUser) messages.push_back(gap);
  return messages;
}

// Refers to the messages that `before` has, so that none is stored again.
std::vector<ContextPart> PartsOf(const std::vector<Message>& before, std::vector<Message> after) {
  std::vector<ContextPart> parts;
  auto next = before.begin();
  for (Message& message : after) {
    auto found = std::find(next, before.end(), message);
    if (found == before.end()) found = std::ranges::find(before, message);
    if (found == before.end()) {
      parts.push_back({.message = std::move(message)});
      continue;
    }
    if (found != next || parts.empty() || parts.back().message)
      parts.push_back({found - before.begin()});
    ++parts.back().count;
    next = found + 1;
  }
  return parts;
}

std::string TriggerOf(const SessionState& state) {
  if (state.run->progress.compacts) return "manual";
  return state.queued_compaction ? "plugin" : "auto";
}

// What the mods say to a conversation that has lost its beginning.
Task<std::vector<std::string>> BriefAnew(kernel::Scope scope, std::string source) {
  const SessionState& state = StateOf(scope);
  if (state.agent) co_return std::vector<std::string>();
  Briefing briefing =
      co_await AskWithTitle(scope, SessionStart{std::move(source), state.settings.model});
  co_await Attach(scope, briefing.context);
  co_return briefing.context;
}

Task<std::vector<std::string>> TellOfCompaction(kernel::Scope scope, PostCompact done) {
  const bool is_first_edition = Leg::Of(scope).info().edition < 2;
  if (is_first_edition) co_await kernel::Ask(scope, done);
  std::vector<std::string> context = co_await BriefAnew(scope, "compact");
  if (!is_first_edition) co_await kernel::Ask(scope, done);
  co_return context;
}

std::string SummaryIn(const std::vector<Message>& messages) {
  if (messages.empty() || messages.front().content.empty()) return "";
  return TextOf(std::span(messages.front().content).last(1));
}

// What the classic events of one compaction have said.
struct CompactionHooks {
  bool were_asked = false;
  std::optional<std::string> block;
  std::optional<std::vector<std::string>> briefing;
};

// Adds their instructions to `event`.
Task<> AskBeforeCompaction(kernel::Scope scope, SessionCompact& event, CompactionHooks& hooks) {
  const PreCompact before{event.trigger, event.instructions};
  const auto answer = (co_await kernel::Ask(scope, before)).answer;
  hooks.were_asked = true;
  hooks.block = answer.block;
  for (const std::string& more : answer.instructions)
    event.instructions += (event.instructions.empty() ? "" : "\n") + more;
}

Task<SessionCompact::Answer> SummariseAmidHooks(std::shared_ptr<CompactionHooks> hooks,
                                                kernel::Scope scope, SessionCompact event) {
  co_await AskBeforeCompaction(scope, event, *hooks);
  if (hooks->block) co_return SessionCompact::Skip(*hooks->block);
  SessionCompact::Answer answer = co_await Summarise(scope, event);
  if (answer.skip) co_return answer;
  const PostCompact done{event.trigger, SummaryIn(*answer.messages)};
  hooks->briefing = co_await TellOfCompaction(scope.Extended("/summarised"), done);
  co_return answer;
}

// Handlers of session.compact wrap the classic events. Without any, SessionStart and PostCompact
// can wait until the conversation is the short one.
Task<SessionCompact::Answer> RaiseCompaction(kernel::Scope scope, SessionCompact event,
                                             std::shared_ptr<CompactionHooks> hooks) {
  if (!Leg::Of(scope).IsAskedFor(SessionCompact::kName)) {
    co_await AskBeforeCompaction(scope, event, *hooks);
    if (hooks->block) co_return SessionCompact::Skip(*hooks->block);
    co_return (co_await kernel::Raise(scope, std::move(event), Summarise)).answer;
  }
  SessionCompact asked{event.trigger, event.instructions};
  const auto bottom = std::bind_front(SummariseAmidHooks, hooks);
  SessionCompact::Answer answer = (co_await kernel::Raise(scope, std::move(event), bottom)).answer;
  // A mod that writes the conversation by itself does not get past a block.
  if (!answer.skip && !hooks->were_asked) co_await AskBeforeCompaction(scope, asked, *hooks);
  if (hooks->block) co_return SessionCompact::Skip(*hooks->block);
  co_return answer;
}

struct Shortened {
  std::vector<ContextPart> parts;
  std::optional<std::string> skip;
  std::optional<std::vector<std::string>> briefing;
};

Task<Shortened> Shorten(kernel::Scope scope, std::string trigger, std::string instructions,
                        bool model_is_next) {
  const std::vector<Message>& messages = StateOf(scope).conversation.messages;
  const auto hooks = std::make_shared<CompactionHooks>();
  SessionCompact event{std::move(trigger), std::move(instructions), messages};
  auto answer = co_await RaiseCompaction(scope, std::move(event), hooks);
  if (answer.skip) co_return Shortened{.skip = std::move(answer.skip)};
  std::vector<ContextPart> parts =
      PartsOf(messages, Mended(std::move(*answer.messages), model_is_next));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (auto& message = parts[i].message)
      co_await AppendBlocks(scope.Extended(Concat("/part", i)), "compaction", message->role,
                            message->content);
  }
  co_return Shortened{.parts = std::move(parts), .briefing = hooks->briefing};
}

// A run that only compacts is the command /compact, at whose bottom the work is done.
Task<> CompactAsCommand(Leg& leg) {
  const kernel::Scope scope = leg.RunStation("compact").Extended("/command");
  CommandRun command{.command = "compact", .args = leg.state().run->prompt};
  if (leg.state().settings.surface) command.is_typed = true;
  const auto finished = std::make_shared<std::optional<CompactionFinished>>();
  const auto compact = [finished](kernel::Scope beneath,
                                  const CommandRun& event) -> Task<CommandRun::Answer> {
    std::optional<std::string> skip = co_await CompactInGap(beneath, "manual", event.args);
    *finished = CompactionFinished{skip};
    co_return CommandRun::Answer{.text = std::move(skip)};
  };
  auto [answer, trace] = co_await kernel::Raise(scope, std::move(command), compact);
  if (!*finished)
    co_return co_await CloseStation(
        leg, CommandAnswered{"compact", answer.text.value_or(""), std::move(answer.context),
                             answer.exit_code});
  if (const std::string key = scope.key() + "/text";
      answer.text && answer.text != (*finished)->skipped)
    leg.journal().WriteOnce(key,
                            NoticeLogged{key, AnsweredBy(trace), Severity::kInfo, *answer.text});
  (*finished)->context = std::move(answer.context);
  co_await CloseStation(leg, std::move(**finished));
}

Task<std::vector<std::string>> BriefAfterCompaction(kernel::Scope scope, std::string trigger,
                                                    std::string summary) {
  std::optional<std::vector<std::string>> context = StateOf(scope).briefing;
  const PostCompact done{std::move(trigger), std::move(summary)};
  if (!context) context = co_await TellOfCompaction(scope, done);
  co_await AddContextBlocks(scope, *context);
  co_return std::move(*context);
}

}  // namespace

Task<bool> MakeRoom(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  const SessionState& state = leg.state();
  if (!leg.HasHandlers(ContextCheck::kName) && !state.queued_compaction) co_return false;
  const Conversation& conversation = state.conversation;
  const auto [answer, trace] = co_await kernel::Ask(
      scope, ContextCheck{state.settings.model, conversation.tokens, conversation.image_bytes,
                          NewResults(conversation), state.window_tokens});
  MoveResults(leg, answer.moved);
  if (answer.image_bytes_max) CapImages(leg, *answer.image_bytes_max);
  if ((answer.compact != true && !state.queued_compaction) || state.run->progress.compacted)
    co_return false;
  co_await CloseStation(leg, CompactionStarted{});
  co_return true;
}

Task<> Compact(Leg& leg) {
  const RunState& run = *leg.state().run;
  std::string instructions =
      run.progress.compacts ? run.prompt : leg.state().queued_compaction.value_or("");
  if (run.progress.compacts) co_await TellOfActivity(leg.RunStation("compact"), {"busy"});
  if (run.progress.compacts && KindOfCommand(leg, "compact") == CommandKind::kOfEngine &&
      leg.HasHandlers(CommandRun::kName))
    co_return co_await CompactAsCommand(leg);
  Shortened shortened = co_await Shorten(leg.RunStation("compact"), TriggerOf(leg.state()),
                                         std::move(instructions), !run.progress.compacts);
  if (shortened.skip)
    co_return co_await CloseStation(leg, CompactionFinished{std::move(shortened.skip)});
  co_await CloseStation(leg, ContextCompacted{.parts = std::move(shortened.parts),
                                              .briefing = std::move(shortened.briefing)});
}

Task<> FinishCompaction(Leg& leg) {
  const SessionState& state = leg.state();
  auto context = co_await BriefAfterCompaction(leg.RunStation("compacted"), TriggerOf(state),
                                               state.run->progress.summary);
  co_await CloseStation(leg, CompactionFinished{.context = std::move(context)});
}

Task<std::optional<std::string>> CompactInGap(kernel::Scope scope, std::string trigger,
                                              std::string instructions) {
  Journal& journal = JournalOf(scope);
  const kernel::Scope before = scope.Extended("/compact");
  const kernel::Scope after = scope.Extended("/compacted");
  // After a crash the conversation may be the short one already.
  if (journal.state().effects.contains(before.key())) {
    journal.Claim(before.key());
  } else {
    Shortened shortened = co_await Shorten(before, trigger, std::move(instructions), false);
    if (shortened.skip) {
      journal.WriteOnce(after.key(), CompactionFinished{shortened.skip, {}, after.key()});
      co_return shortened.skip;
    }
    journal.Write(ContextCompacted{.parts = std::move(shortened.parts),
                                   .key = before.key(),
                                   .briefing = std::move(shortened.briefing)});
  }
  auto context = co_await BriefAfterCompaction(after, trigger,
                                               SummaryIn(journal.state().conversation.messages));
  journal.WriteOnce(after.key(), CompactionFinished{{}, std::move(context), after.key()});
  co_return std::nullopt;
}

Task<> ClearInGap(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  const kernel::Scope before = scope.Extended("/clear");
  const kernel::Scope after = scope.Extended("/cleared");
  co_await kernel::Ask(before, SessionEnd{"clear"});
  co_await kernel::Ask(before, SessionClose{"clear", true});
  leg.journal().WriteOnce(before.key(),
                          ContextCompacted{{}, before.key(), leg.wiring().forgotten_at_clear});

  auto context = co_await BriefAnew(after, "clear");
  leg.journal().WriteOnce(after.key(), CompactionFinished{{}, std::move(context), after.key()});
}

}  // namespace modrail::engine

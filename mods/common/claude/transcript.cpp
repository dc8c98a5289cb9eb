#include "mods/common/claude/transcript.hpp"

#include <absl/cleanup/cleanup.h>

#include <fstream>

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/conversation_id.hpp"
#include "platform/files.hpp"

namespace modrail::mods {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kBookmarkEveryRecords = 500;
// To append this much takes less than to hand the work to another thread.
constexpr std::size_t kSmallAppendBytes = 16 * 1024;

Json AssistantMessage(const Reply& reply, const std::string& fallback_id) {
  Json content = Json::array();
  for (const Block& block : reply.content) {
    if (const auto* text = std::get_if<Text>(&block))
      content.push_back({{"type", "text"}, {"text", text->text}});
    if (const auto* thinking = std::get_if<Thinking>(&block))
      content.push_back({{"type", "thinking"}, {"thinking", thinking->text}});
    if (const auto* use = std::get_if<ToolUse>(&block)) {
      content.push_back(
          {{"type", "tool_use"}, {"id", use->id}, {"name", use->name}, {"input", use->input}});
    }
  }
  return {{"role", "assistant"},
          {"type", "message"},
          {"id", reply.id.value_or(fallback_id)},
          {"model", reply.model.value_or("")},
          {"content", std::move(content)},
          {"stop_reason", EnumName(reply.stop)},
          {"usage", ToJson(reply.usage.value_or(Usage{}))}};
}

// Makes the file hold `text` from `offset` on. What an earlier process wrote there is left alone if
// it is the same. Without text, the file ends at `offset`.
Result<void> Extend(const fs::path& file, std::uintmax_t offset, const std::string& text) {
  std::error_code error;
  if (fs::create_directories(file.parent_path(), error))
    fs::permissions(file.parent_path(), fs::perms::owner_all, error);
  std::string existing(text.size(), '\0');
  std::ifstream in(file, std::ios::binary);
  in.seekg(static_cast<std::streamoff>(offset)).read(existing.data(), std::ssize(existing));
  existing.resize(in.gcount());
  if (!text.starts_with(existing) || text.empty()) {
    existing.clear();
    fs::resize_file(file, offset, error);
  }
  std::ofstream out(file, std::ios::binary | std::ios::app);
  out << std::string_view(text).substr(existing.size()) << std::flush;
  return out ? Ok() : SystemError("cannot write " + file.string(), errno);
}

}  // namespace

Json ContentJson(const std::vector<Content>& content) {
  Json blocks = Json::array();
  bool all_text = true;
  for (const Content& part : content) {
    if (const auto* image = std::get_if<Image>(&part)) {
      all_text = false;
      blocks.push_back(
          {{"type", "image"},
           {"source",
            {{"type", "base64"}, {"media_type", image->media_type}, {"data", image->data}}}});
    } else {
      blocks.push_back({{"type", "text"}, {"text", std::get<Text>(part).text}});
    }
  }
  return all_text ? Json(ToolResult{content}.text()) : blocks;
}

Task<Result<void>> Transcript::Update(Host& host) {
  const auto turn = co_await updating_.Lock();
  bool whole = false;
  const absl::Cleanup finish = [&] {
    if (!whole) progress_ = {};
  };
  Result<void> updated = co_await CatchUp(host);
  whole = updated.has_value();
  co_return updated;
}

Task<> Transcript::GoToBookmark(Host& host) {
  progress_ = {};
  bookmarked_seq_ = 0;
  const auto text = ReadFile(bookmark(), JsonLimits().bytes_max, {});
  const auto json = text ? ParseJson(text.value()) : text.error();
  auto marked = json ? FromJson<Progress>(json.value()) : json.error();
  std::error_code error;
  if (!marked || fs::file_size(file_, error) < marked.value().bytes || error) co_return;
  // The log may have been replaced by another with a session of the same name.
  const auto records = co_await host.ReadRecords(marked.value().seq - 1);
  if (!records || records.value().empty() || records.value()[0].time_ms != marked.value().time_ms)
    co_return;
  progress_ = std::move(marked).value();
  bookmarked_seq_ = progress_.seq;
}

Task<Result<void>> Transcript::CatchUp(Host& host) {
  std::error_code ignored;
  if (progress_.seq == 0 || fs::file_size(file_, ignored) != progress_.bytes)
    co_await GoToBookmark(host);
  while (true) {
    BOOST_OUTCOME_CO_TRY(const auto records, co_await host.ReadRecords(progress_.seq));
    if (records.empty()) break;
    std::string lines;
    for (const Record& record : records) {
      Note(record);
      lines += LineFor(record);
    }
    if (lines.empty()) continue;
    const auto extend = [&] { return Extend(file_, progress_.bytes, lines); };
    Result<void> extended = Ok();
    if (lines.size() <= kSmallAppendBytes) {
      extended = extend();
    } else {
      extended = co_await RunBlocking(extend);
    }
    BOOST_OUTCOME_CO_TRY(extended);
    progress_.bytes += lines.size();
  }
  if (fs::file_size(file_, ignored) != progress_.bytes) {
    BOOST_OUTCOME_CO_TRY(co_await RunBlocking([&] { return Extend(file_, progress_.bytes, ""); }));
  }
  if (progress_.seq - bookmarked_seq_ < kBookmarkEveryRecords) co_return Ok();
  bookmarked_seq_ = progress_.seq;
  co_return co_await RunBlocking(
      [&] { return ReplaceFile(bookmark(), DumpJson(ToJson(progress_)), {}); });
}

std::string Transcript::IdOf(const Record& record) const {
  return IdOfRecord(session_.id, record.seq);
}

std::string Transcript::Line(const Record& record, Json message, Json more) {
  const std::string id = IdOf(record);
  more.update({{"type", message["role"]},
               {"uuid", id},
               {"parentUuid", std::exchange(progress_.last_line_id, id)},
               {"sessionId", session_.agent ? session_.agent->root_id : session_.id},
               {"timestamp", FormatTime(record.time_ms)},
               {"cwd", progress_.cwd},
               {"userType", "external"},
               {"isSidechain", session_.agent.has_value()}});
  if (message["role"] == "user") more["promptId"] = progress_.prompt_id;
  if (session_.agent) more["agentId"] = session_.id;
  more["message"] = std::move(message);
  return DumpJson(more) + "\n";
}

std::string Transcript::ResultLine(const Record& record, const std::string& id,
                                   const ToolOutcome& outcome) {
  const ToolResult result = outcome.result.value_or(ToolResult::Failure(outcome.text()));
  Json block{
      {"type", "tool_result"}, {"tool_use_id", id}, {"content", ContentJson(result.content)}};
  if (result.is_error) block["is_error"] = true;
  return Line(
      record, {{"role", "user"}, {"content", Json::array({block})}},
      {{"toolUseResult", result.structured.is_null() ? block["content"] : result.structured}});
}

void Transcript::Note(const Record& record) {
  Progress& at = progress_;
  at.seq = record.seq;
  at.time_ms = record.time_ms;
  if (const auto* descended = record.As<SessionDescended>()) at.cwd = descended->cwd;
  if (const auto* queued = record.As<SteerQueued>()) at.steering.push_back(queued->text);
  if (const auto* queued = record.As<PromptQueued>(); queued != nullptr && queued->is_note != true)
    at.steering.push_back(queued->text);
  if (const auto* opened = record.As<SessionOpened>(); opened != nullptr && at.cwd.empty())
    at.cwd = opened->settings.root;
  if (const auto* changed = record.As<DirectoryChanged>()) at.cwd = changed->cwd;
  if (const auto* replied = record.As<ModelReplied>()) at.replies[replied->key] = replied->reply;
  if (const auto* finished = record.As<ToolFinished>())
    at.results[finished->key] = finished->result;
  if (record.As<BatchFinished>() != nullptr || record.As<RunEnded>() != nullptr) at.results.clear();
  if (const auto* started = record.As<RunStarted>()) {
    const auto queued = std::ranges::find(at.steering, started->prompt);
    if (started->origin && queued != at.steering.end()) at.steering.erase(queued);
    at.prompt = started->prompt;
    at.prompt_id = IdOf(record);
  }
}

std::string Transcript::LineFor(const Record& record) {
  Progress& at = progress_;
  if (const auto* steer = record.As<SteerDelivered>();
      steer != nullptr && steer->PlaceIn(at.steering) != at.steering.end()) {
    const std::string text = steer->text.value_or(*steer->PlaceIn(at.steering));
    at.steering.erase(steer->PlaceIn(at.steering));
    return steer->drop ? "" : Line(record, {{"role", "user"}, {"content", text}});
  }
  if (const auto* compacted = record.As<ContextCompacted>();
      compacted != nullptr && !compacted->parts.empty() && compacted->parts[0].message) {
    return Line(record,
                {{"role", "user"}, {"content", TextOf(compacted->parts[0].message->content)}},
                {{"isCompactSummary", true}});
  }
  if (const auto* accepted = record.As<PromptAccepted>()) {
    return Line(record, {{"role", "user"}, {"content", accepted->text.value_or(at.prompt)}});
  }
  if (const auto* step = record.As<StepFinished>()) {
    auto replies = std::exchange(at.replies, {});
    return Line(record, AssistantMessage(step->reply.value_or(replies[step->from.value_or("")]),
                                         IdOf(record)));
  }
  if (const auto* answered = record.As<CallAnswered>();
      answered != nullptr && !answered->requested_by) {
    return ResultLine(record, answered->tool_use_id,
                      {answered->result.value_or(at.results[answered->from.value_or("")])});
  }
  if (const auto* denied = record.As<CallDenied>(); denied != nullptr && !denied->requested_by) {
    return ResultLine(record, denied->tool_use_id, {.deny = denied->reason});
  }
  if (const auto* recorded = record.As<ModRecorded>(); recorded != nullptr && recorded->title()) {
    const Json line{
        {"type", "custom-title"}, {"customTitle", *recorded->title()}, {"sessionId", session_.id}};
    return DumpJson(line) + "\n";
  }
  if (const auto* blocked = record.As<StopBlocked>()) {
    std::string text = "Stop hook feedback:";
    for (const std::string& each : blocked->context) text += "\n" + each;
    return Line(record, {{"role", "user"}, {"content", text}}, {{"isMeta", true}});
  }
  return "";
}

}  // namespace modrail::mods

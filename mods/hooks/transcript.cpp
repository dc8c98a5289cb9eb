#include "mods/hooks/transcript.hpp"

#include <absl/cleanup/cleanup.h>

#include <fstream>
#include <limits>

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/support/files.hpp"

namespace modrail::mods::hooks {
namespace {

namespace fs = std::filesystem;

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
          {"id", reply.id.value_or(fallback_id)},
          {"model", reply.model.value_or("")},
          {"content", std::move(content)},
          {"stop_reason", EnumName(reply.stop)},
          {"usage", ToJson(reply.usage.value_or(Usage{}))}};
}

// Makes the file hold `text` from `offset` on. What an earlier process wrote there is left alone if
// it is the same.
Result<void> Extend(const fs::path& file, std::uintmax_t offset, const std::string& text) {
  std::error_code error;
  if (fs::create_directories(file.parent_path(), error))
    fs::permissions(file.parent_path(), fs::perms::owner_all, error);
  std::string existing;
  if (offset == 0) {
    if (auto read = ReadFile(file, std::numeric_limits<std::size_t>::max(), {}))
      existing = std::move(read).value();
  }
  const bool continues = text.starts_with(existing);
  std::ofstream out(file, std::ios::binary | (continues ? std::ios::app : std::ios::trunc));
  out << std::string_view(text).substr(continues ? existing.size() : 0) << std::flush;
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
  if (!idle_) idle_.emplace(co_await asio::this_coro::executor);
  while (updating_) co_await idle_->Wait();
  updating_ = true;
  bool whole = false;
  const absl::Cleanup finish = [&] {
    if (!whole) progress_ = {};
    updating_ = false;
    idle_->NotifyAll();
  };
  Result<void> updated = co_await CatchUp(host);
  whole = updated.has_value();
  co_return updated;
}

Task<Result<void>> Transcript::CatchUp(Host& host) {
  if (std::error_code ignored; fs::file_size(file_, ignored) != progress_.bytes) progress_ = {};
  const bool first = progress_.seq == 0;
  std::string lines;
  while (true) {
    BOOST_OUTCOME_CO_TRY(const auto records, co_await host.ReadRecords(progress_.seq));
    if (records.empty()) break;
    for (const Record& record : records) lines += LineFor(record);
    progress_.seq = records.back().seq;
  }
  if (lines.empty() && !first) co_return Ok();
  BOOST_OUTCOME_CO_TRY(co_await RunBlocking([&] { return Extend(file_, progress_.bytes, lines); }));
  progress_.bytes += lines.size();
  co_return Ok();
}

std::string Transcript::IdOf(const Record& record) const {
  const std::string hex = Sha256({session_id_, "/", Concat(record.seq)});
  return Concat(hex.substr(0, 8), "-", hex.substr(8, 4), "-4", hex.substr(13, 3), "-8",
                hex.substr(17, 3), "-", hex.substr(20, 12));
}

std::string Transcript::Line(const Record& record, Json message, Json more) {
  const std::string id = IdOf(record);
  more.update({{"type", message["role"]},
               {"uuid", id},
               {"parentUuid", std::exchange(progress_.last_line_id, id)},
               {"sessionId", session_id_},
               {"timestamp", FormatTime(record.time_ms)},
               {"cwd", progress_.cwd},
               {"isSidechain", false}});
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

std::string Transcript::LineFor(const Record& record) {
  Progress& at = progress_;
  if (const auto* opened = record.As<SessionOpened>(); opened != nullptr && at.cwd.empty())
    at.cwd = opened->settings.root;
  if (const auto* changed = record.As<DirectoryChanged>()) at.cwd = changed->cwd;
  if (const auto* replied = record.As<ModelReplied>()) at.replies[replied->key] = replied->reply;
  if (const auto* finished = record.As<ToolFinished>())
    at.results[finished->key] = finished->result;
  if (record.As<BatchFinished>() != nullptr || record.As<RunEnded>() != nullptr) at.results.clear();
  if (const auto* started = record.As<RunStarted>()) {
    at.prompt = started->prompt;
    at.prompt_id = IdOf(record);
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
  if (const auto* blocked = record.As<StopBlocked>()) {
    std::string text = "Stop hook feedback:";
    for (const std::string& each : blocked->context) text += "\n" + each;
    return Line(record, {{"role", "user"}, {"content", text}}, {{"isMeta", true}});
  }
  return "";
}

}  // namespace modrail::mods::hooks

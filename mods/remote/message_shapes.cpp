#include "modrail/base/text.hpp"
#include "mods/common/claude/transcript.hpp"
#include "mods/remote/shapes.hpp"
#include "mods/remote/transcript_rows.hpp"

namespace modrail::mods::remote {
namespace {

// As the Messages API has it.
Json ApiBlock(const Block& block) {
  if (const auto* text = std::get_if<Text>(&block)) return {{"type", "text"}, {"text", text->text}};
  if (const auto* thinking = std::get_if<Thinking>(&block))
    return {{"type", "thinking"}, {"thinking", thinking->text}};
  if (const auto* use = std::get_if<ToolUse>(&block))
    return {{"type", "tool_use"}, {"id", use->id}, {"name", use->name}, {"input", use->input}};
  if (const auto* reply = std::get_if<ToolReply>(&block))
    return {{"type", "tool_result"},
            {"tool_use_id", reply->tool_use_id},
            {"content", ContentJson(reply->content)},
            {"is_error", reply->is_error}};
  if (const auto* image = std::get_if<Image>(&block))
    return {
        {"type", "image"},
        {"source", {{"type", "base64"}, {"media_type", image->media_type}, {"data", image->data}}}};
  return {{"type", "provider"}};
}

Json ApiBlocks(const Json& content) {
  Json blocks = Json::array();
  for (const Json& block : content) blocks.push_back(ApiBlock(FromJson<Block>(block).value()));
  return blocks;
}

std::vector<Content> ContentFromApi(const Json& content) {
  if (content.is_string()) return {Text{content}};
  std::vector<Content> parts;
  for (const Json& part : content) {
    const Json& source = Member(part, "source");
    parts.push_back(source.is_null()
                        ? Content(Text{StringMember(part, "text")})
                        : Image{StringMember(source, "media_type"), StringMember(source, "data")});
  }
  return parts;
}

// Only what can be edited.
Json BlocksFromApi(const Json& message) {
  if (!Member(message, "content").is_array())
    throw std::invalid_argument("a message needs a list of blocks as its content");
  std::vector<Block> blocks;
  for (const Json& block : message["content"]) {
    if (Member(block, "type") == "text") blocks.emplace_back(Text{StringMember(block, "text")});
    if (Member(block, "type") == "tool_result")
      blocks.emplace_back(ToolReply{StringMember(block, "tool_use_id"),
                                    ContentFromApi(Member(block, "content")),
                                    Member(block, "is_error") == true});
  }
  return ToJson(blocks);
}

Json AppendedMessage(const Passage& passage, const Json& holder) {
  const Json& role = passage.fields()["role"];
  return {{"type", role}, {"role", role}, {"content", ApiBlocks(Member(holder, "content"))}};
}

Shape AppendShape() {
  return {[](const Passage& passage) {
            return Json{{"door", passage.fields()["door"]},
                        {"uuid", passage.fields()["uuid"]},
                        {"origin", {{"kind", "sdk"}}},
                        {"message", AppendedMessage(passage, passage.fields())}};
          },
          [](const Passage&, Json& changes, Json& fields) {
            if (changes.contains("message"))
              fields["content"] = BlocksFromApi(Extract(changes, "message"));
          },
          [](const Passage& passage, const Json& answer) {
            return Json{{"message", AppendedMessage(passage, answer)},
                        {"uuid", passage.fields()["uuid"]}};
          },
          [](const Passage&, Json answer) {
            return Json{{"content", BlocksFromApi(answer["message"])}};
          }};
}

Json ShowReply(const ToolReply& reply) {
  return {{"tool_use_id", reply.tool_use_id},
          {"text", ToolResult{reply.content}.text()},
          {"isError", reply.is_error}};
}

Json ShowMessage(const Message& message, const Message* following) {
  Json shown{{"role", ToJson(message.role)},
             {"text", TextOf(message.content)},
             {"toolUses", Json::array()}};
  for (const ToolUse& use : ToolUsesOf(message.content)) {
    Json& call = shown["toolUses"].emplace_back(
        Json{{"tool_use_id", use.id}, {"tool", use.name}, {"input", use.input}});
    for (const Block& block :
         following != nullptr ? std::span(following->content) : std::span<const Block>()) {
      if (const auto* reply = std::get_if<ToolReply>(&block);
          reply != nullptr && reply->tool_use_id == use.id)
        call.update(ShowReply(*reply));
    }
  }
  for (const Block& block : message.content) {
    if (const auto* reply = std::get_if<ToolReply>(&block))
      shown["toolResults"].push_back(ShowReply(*reply));
  }
  return shown;
}

// A handle is "LIST:INDEX", where list 0 is the event's and each other is that of an answer.
Json WithHandles(const Json& messages, std::size_t list) {
  Json shown = ShowMessages(messages);
  for (std::size_t i = 0; i < shown.size(); ++i) shown[i]["handle"] = Concat(list, ":", i);
  return shown;
}

// By these a script tells what a compaction has kept, which is the end of the conversation.
Json WithHandlesOfKept(const Passage& passage, const Json& messages) {
  Json shown = WithHandles(messages, passage.beneath().size() + 1);
  if (passage.surroundings().host == nullptr) return shown;
  const Json& before = Member(passage.fields(), "messages");
  auto rest = before.rbegin();
  for (std::size_t i = messages.size(); i-- > 0;) {
    const auto found = std::find(rest, before.rend(), messages[i]);
    if (found == before.rend()) continue;
    rest = std::next(found);
    shown[i]["handle"] = Concat("0:", std::distance(rest, before.rend()));
  }
  return shown;
}

Json TakeMessage(const Passage& passage, const Json& shown) {
  if (const std::string& handle = StringMember(shown, "handle"); !handle.empty()) {
    const std::size_t list = std::stoul(handle);
    return Member(list == 0 ? passage.fields() : passage.beneath().at(list - 1), "messages")
        .at(std::stoul(handle.substr(handle.find(':') + 1)));
  }
  Message message{FromJson<Role>(Member(shown, "role")).value()};
  for (const Json& reply : Member(shown, "toolResults"))
    message.content.emplace_back(ToolReply{StringMember(reply, "tool_use_id"),
                                           {Text{StringMember(reply, "text")}},
                                           Member(reply, "isError") == true});
  if (const std::string& text = StringMember(shown, "text"); !text.empty())
    message.content.emplace_back(Text{text});
  for (const Json& use : Member(shown, "toolUses"))
    message.content.emplace_back(
        ToolUse{StringMember(use, "tool_use_id"), StringMember(use, "tool"), Member(use, "input")});
  return ToJson(message);
}

void TakeMessages(const Passage& passage, Json& holder) {
  if (!holder.contains("messages")) return;
  for (Json& message : holder["messages"]) message = TakeMessage(passage, message);
}

std::int64_t RoughTokens(const Json& messages) {
  constexpr std::int64_t kBytesPerToken = 4;
  return std::ssize(DumpJson(messages)) / kBytesPerToken;
}

// A call that is still there has the `result` that it had in the event.
Json WithResultsOfEvent(const Passage& passage, Json rows) {
  std::map<std::string, const Json*> results;
  for (const Json& row : Member(passage.shown(), "messages")) {
    for (const Json& call : Member(row, "toolResults")) {
      if (call.contains("result")) results[StringMember(call, "tool_use_id")] = &call["result"];
    }
  }
  for (Json* call : AnsweredCallsIn(rows)) {
    if (const auto found = results.find(StringMember(*call, "tool_use_id")); found != results.end())
      (*call)["result"] = *found->second;
  }
  return rows;
}

Shape CompactShape() {
  return {[](const Passage& passage) {
            Json shown = passage.fields();
            shown["messages"] = WithHandles(Member(shown, "messages"), 0);
            return shown;
          },
          [](const Passage& passage, Json& changes, Json&) { TakeMessages(passage, changes); },
          [](const Passage& passage, const Json& answer) {
            if (answer.contains("skip")) return answer;
            const Json& messages = Member(answer, "messages");
            Json shown{
                {"messages", WithResultsOfEvent(passage, WithHandlesOfKept(passage, messages))},
                {"tokensBefore", RoughTokens(Member(passage.fields(), "messages"))},
                {"tokensAfter", RoughTokens(messages)}};
            if (const Host* host = passage.surroundings().host)
              AddUsageOfSummary(*host, /*is_done=*/false, shown);
            return shown;
          },
          [](const Passage& passage, Json answer) {
            for (const char* told : {"tokensBefore", "tokensAfter", "usage"}) answer.erase(told);
            TakeMessages(passage, answer);
            return answer;
          }};
}

// The reply is whole by now, so each block is one chunk, or two for a call.
Json ChunksOf(const Reply& reply, const Json& usage) {
  Json chunks = Json::array();
  for (std::size_t index = 0; index < reply.content.size(); ++index) {
    const Block& block = reply.content[index];
    if (const auto* text = std::get_if<Text>(&block)) {
      chunks.push_back({{"kind", "text"}, {"index", index}, {"text", text->text}});
    } else if (const auto* thinking = std::get_if<Thinking>(&block)) {
      chunks.push_back({{"kind", "thinking"}, {"index", index}, {"text", thinking->text}});
    } else if (const auto* use = std::get_if<ToolUse>(&block)) {
      chunks.push_back({{"kind", "tool"}, {"index", index}, {"id", use->id}, {"name", use->name}});
      chunks.push_back({{"kind", "input"},
                        {"index", index},
                        {"json", use->broken_input.value_or(DumpJson(use->input))}});
    } else {
      chunks.push_back({{"kind", "engine"}, {"index", index}, {"ref", ToJson(block)}});
    }
  }
  chunks.push_back({{"kind", "stop"}, {"stopReason", ToJson(reply.stop)}, {"usage", usage}});
  return chunks;
}

Json ShowStep(const Passage& passage, const Json& answer) {
  Json shown{{"turnId", Member(passage.shown(), "turnId")},
             {"index", passage.shown()["index"]},
             {"answer", ""},
             {"toolUses", Json::array()},
             {"stopReason", nullptr},
             {"usage", nullptr}};
  if (answer.contains("error")) {
    shown.update({{"error", answer["error"]},
                  {"chunks", Json::array({{{"kind", "engine"}, {"ref", answer}}})}});
    return shown;
  }
  const Reply reply = FromJson<Reply>(answer["reply"]).value();
  Json usage = ToJson(reply.usage);
  if (const std::string& asked = StringMember(passage.fields(), "model");
      reply.usage && passage.surroundings().host != nullptr)
    usage["model"] = reply.model.value_or(asked.substr(asked.find('/') + 1));
  shown.update({{"answer", TextOf(reply.content)},
                {"stopReason", ToJson(reply.stop)},
                {"usage", usage},
                {"chunks", ChunksOf(reply, usage)}});
  for (const ToolUse& use : ToolUsesOf(reply.content))
    shown["toolUses"].push_back({{"name", use.name}, {"input", use.input}});
  return shown;
}

void AddChunk(Reply& reply, const Json& chunk, bool continues) {
  const std::string& kind = StringMember(chunk, "kind");
  Block* last = continues ? &reply.content.back() : nullptr;
  if (kind == "text") {
    if (std::get_if<Text>(last) == nullptr) last = &reply.content.emplace_back(Text());
    std::get<Text>(*last).text += StringMember(chunk, "text");
  } else if (kind == "thinking") {
    if (std::get_if<Thinking>(last) == nullptr) last = &reply.content.emplace_back(Thinking());
    std::get<Thinking>(*last).text += StringMember(chunk, "text");
  } else if (kind == "tool") {
    reply.content.emplace_back(
        ToolUse{StringMember(chunk, "id"), StringMember(chunk, "name"), nullptr, ""});
  } else if (auto* use = std::get_if<ToolUse>(last);
             kind == "input" && use != nullptr && use->broken_input) {
    *use->broken_input += StringMember(chunk, "json");
  } else if (kind == "engine") {
    reply.content.push_back(FromJson<Block>(Member(chunk, "ref")).value());
  } else if (kind == "stop") {
    if (const auto stop = FromJson<StopReason>(Member(chunk, "stopReason")))
      reply.stop = stop.value();
    if (const auto usage = FromJson<Usage>(Member(chunk, "usage"))) reply.usage = usage.value();
  } else {
    throw std::invalid_argument("a chunk is out of place: " + Abbreviate(DumpJson(chunk), 100));
  }
}

// Parses a call's input, and gives a block that is unchanged its provider's signature back.
void FinishBlock(Block& block, const Json& originals) {
  if (auto* use = std::get_if<ToolUse>(&block); use != nullptr && use->broken_input) {
    if (auto input = ParseJson(use->broken_input->empty() ? "{}" : *use->broken_input))
      *use = {use->id, use->name, std::move(input).value()};
  }
  for (Json original : originals) {
    const Block whole = FromJson<Block>(original).value();
    if (original["type"] != ProviderBlock::kType) original.erase("opaque");
    if (original == ToJson(block)) block = whole;
  }
}

// Mods leave a step without an effort alone.
bool ShowsUsualEffort(const Passage& passage) {
  const Json& step = passage.fields();
  return passage.surroundings().host != nullptr && !step.contains("effort") &&
         !step.contains("purpose") && TakesLevelsOfEffort(StringMember(step, "model"));
}

// A script that hands on an event of its own with that effort may have chosen it.
void TakeStepEvent(const Passage& passage, Json& changes, Json& fields) {
  TakeModel(passage, changes, fields);
  if (ShowsUsualEffort(passage) && !changes.contains("effort") &&
      TakesLevelsOfEffort(StringMember(changes.contains("model") ? changes : fields, "model")))
    fields["effort"] = kUsualEffort;
}

Json ShowStepEvent(const Passage& passage) {
  Json shown = InCamelCase(passage.fields());
  shown["model"] = passage.surroundings().NameOfModel(shown["model"]);
  if (ShowsUsualEffort(passage)) shown["effort"] = kUsualEffort;
  return shown;
}

// A script that asks again after a failure, as of another model, has handed on that failure too.
void DropFailedTries(const Passage& passage, Json& chunks) {
  const auto is_failure = [](const Json& each) { return Member(each, "ref").contains("error"); };
  if (passage.surroundings().host == nullptr || passage.beneath().size() < 2) return;
  auto& list = chunks.get_ref<Json::array_t&>();
  auto last = std::find_if(list.rbegin(), list.rend(), is_failure);
  if (last != list.rend() && passage.beneath().back().contains("error")) ++last;
  list.erase(list.begin(), last.base());
}

Json TakeStep(const Passage& passage, Json answer) {
  const Json& last = passage.beneath().empty() ? Member(answer, "") : passage.beneath().back();
  const Json shown = last.is_null() ? Json() : ShowStep(passage, last);
  if (answer.contains("deny")) return ToJson(TurnStep::Refuse(answer["deny"]));
  if (!answer.contains("chunks") ||
      (answer["chunks"] == Member(shown, "chunks") && answer.contains("answer") &&
       answer["answer"] != shown["answer"])) {
    // A script without generators gives, or edits, the text alone.
    Json chunks = Json::array({{{"kind", "text"}, {"text", answer.at("answer")}}});
    std::copy_if(answer["chunks"].begin(), answer["chunks"].end(), std::back_inserter(chunks),
                 [](const Json& chunk) { return chunk["kind"] != "text"; });
    answer["chunks"] = std::move(chunks);
  }
  DropFailedTries(passage, answer["chunks"]);
  if (answer["chunks"] == Member(shown, "chunks")) return last;
  Reply reply;
  Json index;
  for (const Json& chunk : answer["chunks"]) {
    if (Member(chunk, "ref").contains("error")) return chunk["ref"];
    AddChunk(reply, chunk,
             std::exchange(index, Member(chunk, "index")) == Member(chunk, "index") &&
                 !reply.content.empty());
  }
  for (Block& block : reply.content) FinishBlock(block, Member(Member(last, "reply"), "content"));
  return {{"reply", ToJson(reply)}};
}

}  // namespace

Shapes MessageShapes() {
  return {{SessionAppend::kName, AppendShape()},
          {SessionCompact::kName, CompactShape()},
          {TurnStep::kName,
           {.show = ShowStepEvent,
            .take = TakeStepEvent,
            .show_answer = ShowStep,
            .take_answer = TakeStep}}};
}

Json ShowMessages(const Json& messages, bool as_api) {
  const auto all =
      FromJson<std::vector<Message>>(messages.is_null() ? Json::array() : messages).value();
  Json shown = Json::array();
  for (std::size_t i = 0; i < all.size(); ++i) {
    shown.push_back(as_api ? Json{{"role", messages[i]["role"]},
                                  {"content", ApiBlocks(Member(messages[i], "content"))}}
                           : ShowMessage(all[i], i + 1 < all.size() ? &all[i + 1] : nullptr));
  }
  return shown;
}

}  // namespace modrail::mods::remote

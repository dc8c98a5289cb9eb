#include "mods/remote/chunk_feed.hpp"

namespace modrail::mods::remote {
namespace {

using PieceKind = ReplyPiece::Kind;

// Scripts pass on the engine's chunks without a look.
Json RestartChunk() { return {{"kind", "engine"}, {"ref", "restart"}}; }

bool IsRestart(const Json& chunk) { return Member(chunk, "ref") == "restart"; }

Json ChunkOf(const ReplyPiece& piece) {
  if (piece.kind == PieceKind::kRestart) return RestartChunk();
  Json chunk{{"kind", ToJson(piece.kind)}, {"index", piece.index}};
  if (piece.kind == PieceKind::kTool) {
    chunk.update({{"id", piece.id.value_or("")}, {"name", piece.text}});
  } else {
    chunk[piece.kind == PieceKind::kInput ? "json" : "text"] = piece.text;
  }
  return chunk;
}

// Those since the last restart, with each call's input in one chunk after its start.
Json ValidChunks(const Json& chunks) {
  Json valid = Json::array();
  for (const Json& chunk : chunks) {
    const std::string& kind = StringMember(chunk, "kind");
    if (IsRestart(chunk)) {
      valid.clear();
    } else if (kind == "input" && !valid.empty() && Member(valid.back(), "kind") == "input") {
      valid.back()["json"].get_ref<std::string&>() += StringMember(chunk, "json");
    } else {
      valid.push_back(chunk);
    }
    if (kind == "tool")
      valid.push_back({{"kind", "input"}, {"index", Member(chunk, "index")}, {"json", ""}});
  }
  return valid;
}

std::string JoinedText(const Json& chunks, const char* kind) {
  std::string text;
  for (const Json& chunk : chunks) {
    if (Member(chunk, "kind") == kind) text += StringMember(chunk, "text");
  }
  return text;
}

// Where each call begins, in a list that ValidChunks has made.
std::vector<std::size_t> CallsAmong(const Json& chunks) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (Member(chunks[i], "kind") == "tool") places.push_back(i);
  }
  return places;
}

// Gives each call of `chunks` that is as it was `given` the form that it has in `whole`.
void RestoreCalls(Json& chunks, const Json& given, const Json& whole) {
  const std::vector<std::size_t> firsts = CallsAmong(given);
  const std::vector<std::size_t> finals = CallsAmong(whole);
  for (const std::size_t place : CallsAmong(chunks)) {
    for (std::size_t n = 0; n < std::min(firsts.size(), finals.size()); ++n) {
      if (chunks[place] != given[firsts[n]] || chunks[place + 1] != given[firsts[n] + 1]) continue;
      chunks[place] = whole[finals[n]];
      chunks[place + 1] = whole[finals[n] + 1];
      break;
    }
  }
}

// Blocks that are not streamed come last to a script, but a provider wants them in their places.
void RestorePlaces(Json& chunks, const Json& late) {
  for (const Json& chunk : late) {
    if (chunk["kind"] != "engine" && chunk["kind"] != "thinking") continue;
    const auto found = std::find(chunks.begin(), chunks.end(), chunk);
    if (found == chunks.end() || !chunk.contains("index")) continue;
    const auto place = std::find_if(chunks.begin(), found, [&](const Json& other) {
      return Member(other, "index") >= chunk["index"];
    });
    std::rotate(place, found, found + 1);
  }
}

}  // namespace

Json ChunkFeed::Take(const std::vector<ReplyPiece>& pieces) {
  Json chunks = Json::array();
  for (const ReplyPiece& piece : pieces) given_.push_back(chunks.emplace_back(ChunkOf(piece)));
  return chunks;
}

Json ChunkFeed::Remainder() const {
  const Json given = ValidChunks(given_);
  Json whole = Member(answer_, "chunks");
  const std::string text = JoinedText(given, "text");
  std::size_t calls = CallsAmong(given).size();
  if (!JoinedText(whole, "text").starts_with(text) ||
      calls > CallsAmong(ValidChunks(whole)).size()) {
    whole.insert(whole.begin(), RestartChunk());
    return whole;
  }
  const bool has_thought = !JoinedText(given, "thinking").empty();
  std::size_t known_bytes = text.size();
  Json rest = Json::array();
  for (Json& chunk : whole) {
    const std::string kind = chunk["kind"];
    bool is_known = kind == "thinking" && has_thought && !StringMember(chunk, "text").empty();
    if (kind == "text") {
      auto& own = chunk["text"].get_ref<std::string&>();
      const std::size_t known = std::min(known_bytes, own.size());
      known_bytes -= known;
      is_known = own.erase(0, known).empty();
    } else if (kind == "tool" || kind == "input") {
      is_known = calls > 0;
      if (is_known && kind == "input") --calls;
    }
    if (!is_known) rest.push_back(std::move(chunk));
  }
  return rest;
}

Json ChunkFeed::Rest() {
  if (answer_.is_null() || !late_.empty()) return Json::array();
  late_ = Remainder();
  given_.insert(given_.end(), late_.begin(), late_.end());
  return late_;
}

Json ChunkFeed::Settle(Json answer) const {
  if (!Member(answer, "chunks").is_array() || answer == answer_) return answer;
  if (answer["chunks"] == given_ && !late_.empty()) return answer_;
  Json chunks = ValidChunks(answer["chunks"]);
  const Json whole = ValidChunks(Member(answer_, "chunks"));
  RestoreCalls(chunks, ValidChunks(given_), whole);
  RestorePlaces(chunks, late_);
  // What is left of a request that failed must not pass for a reply.
  if (answer_.contains("error") && chunks.empty()) return answer_;
  answer["chunks"] = std::move(chunks);
  return answer;
}

std::optional<ReplyPiece> PieceOf(const Json& chunk) {
  if (IsRestart(chunk)) return ReplyPiece{PieceKind::kRestart};
  const auto kind = FromJson<PieceKind>(Member(chunk, "kind"));
  if (!kind) return std::nullopt;
  const Json& index = Member(chunk, "index");
  ReplyPiece piece{kind.value(), index.is_number_integer() ? index.get<std::int64_t>() : 0,
                   StringMember(chunk, kind.value() == PieceKind::kInput ? "json" : "text")};
  if (piece.kind == PieceKind::kTool) {
    piece.text = StringMember(chunk, "name");
    piece.id = StringMember(chunk, "id");
  }
  return piece;
}

}  // namespace modrail::mods::remote

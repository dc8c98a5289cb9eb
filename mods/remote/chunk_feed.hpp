#pragma once

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// What a script is given of one `next` on turn.step, while the reply arrives and after. The pieces
// are only a first sight of it: a request may be made again, a call's id or name may be mended, and
// a mod beneath may change the answer. The answer is what counts.
class ChunkFeed {
 public:
  explicit ChunkFeed(std::shared_ptr<Outlet> outlet) : outlet_(std::move(outlet)) {}

  const std::shared_ptr<Outlet>& outlet() const { return outlet_; }

  // These two give the chunks to send.
  Json Take(const std::vector<ReplyPiece>& pieces);
  // What the pieces have left unsaid of the answer.
  Json Rest();
  // Call it with what the script is shown of the answer, before Rest.
  void End(Json answer) { answer_ = std::move(answer); }

  // The script's answer, in which what it has only passed on is as the answer beneath has it.
  Json Settle(Json answer) const;

 private:
  Json Remainder() const;

  std::shared_ptr<Outlet> outlet_;
  Json given_ = Json::array();
  Json late_ = Json::array();  // Those of Rest.
  Json answer_;
};

// Nothing for a chunk that only the whole answer needs.
std::optional<ReplyPiece> PieceOf(const Json& chunk);

}  // namespace modrail::mods::remote

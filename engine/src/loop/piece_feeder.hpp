#pragma once

#include "engine/src/session/leg.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {

// Takes one request's reply as it arrives, and masks it. It goes to the nearest handler that
// watches the step, or else its text goes to the subscriber.
class PieceFeeder {
 public:
  // `outlet` may be null. Both must outlive it.
  PieceFeeder(Leg& leg, Outlet* outlet);

  void Take(const TextDelta& delta);
  // One that is empty only says that another block begins.
  void Take(const CallDelta& delta);
  void Flush() { Give(masker_.Finish()); }

 private:
  void BeginBlock(std::optional<ReplyPiece::Kind> kind);
  void Give(std::string text);

  Leg& leg_;
  Outlet* outlet_;
  StreamMasker masker_;
  std::optional<ReplyPiece::Kind> kind_ = ReplyPiece::Kind::kRestart;  // Empty until it is known.
  std::int64_t index_ = -1;
};

}  // namespace modrail::engine

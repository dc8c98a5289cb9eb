#include "engine/src/loop/piece_feeder.hpp"

namespace modrail::engine {

PieceFeeder::PieceFeeder(Leg& leg, Outlet* outlet) : leg_(leg), outlet_(outlet) {
  if (outlet_ != nullptr) outlet_->Put(ToJson(ReplyPiece{ReplyPiece::Kind::kRestart}));
}

void PieceFeeder::Take(const TextDelta& delta) {
  const auto kind = delta.thinking ? ReplyPiece::Kind::kThinking : ReplyPiece::Kind::kText;
  if (kind_ != kind) BeginBlock(kind);
  Give(masker_.Take(delta.text, leg_.journal().secrets()));
}

void PieceFeeder::Take(const CallDelta& delta) {
  const Journal& journal = leg_.journal();
  if (!delta.name.empty()) {
    BeginBlock(ReplyPiece::Kind::kInput);
    outlet_->Put(
        ToJson(ReplyPiece{ReplyPiece::Kind::kTool, index_, journal.Masked(std::string(delta.name)),
                          journal.Masked(std::string(delta.id))}));
  } else if (delta.input.empty()) {
    BeginBlock(std::nullopt);
  }
  if (kind_ == ReplyPiece::Kind::kInput) Give(masker_.Take(delta.input, journal.secrets()));
}

void PieceFeeder::BeginBlock(std::optional<ReplyPiece::Kind> kind) {
  Flush();
  if (kind_ || !kind) ++index_;
  kind_ = kind;
}

void PieceFeeder::Give(std::string text) {
  if (text.empty()) return;
  if (outlet_ != nullptr) return outlet_->Put(ToJson(ReplyPiece{*kind_, index_, std::move(text)}));
  leg_.StreamText({text, kind_ == ReplyPiece::Kind::kThinking});
}

}  // namespace modrail::engine

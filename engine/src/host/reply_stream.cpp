// The pieces of a reply, on their way up to the handlers that watch a step.

#include "engine/src/journal/names.hpp"
#include "engine/src/session/leg.hpp"
#include "modrail/engine/host.hpp"

namespace modrail {
namespace {

using engine::Leg;
using PieceKind = ReplyPiece::Kind;

// Each read is a record, so a fast model's pieces are gathered for this long.
constexpr std::chrono::milliseconds kGatheringTime{25};

bool HasRecordedReply(const SessionState& state) {
  return std::ranges::any_of(state.effects, [](const auto& entry) {
    return !entry.second.subject.empty() && std::holds_alternative<Reply>(entry.second.result);
  });
}

class ReplyStream final : public Outlet {
 public:
  explicit ReplyStream(const Leg& leg)
      : clock_(leg.runner().clock),
        executor_(leg.executor()),
        changed_(executor_),
        keeps_earlier_reads_(HasRecordedReply(leg.state())) {}

  void Put(Json piece) override {
    const bool restarts = piece["kind"] == ToJson(PieceKind::kRestart);
    if (!std::exchange(has_begun_, !restarts) && restarts) return;
    pieces_.push_back(std::move(piece));
    changed_.NotifyAll();
  }

  void Close() override {
    is_closed_ = true;
    changed_.NotifyAll();
  }

  Task<Json> Take() {
    while (!is_closed_ && (pieces_.empty() || gathering_)) co_await changed_.Wait();
    if (!is_closed_) {
      gathering_ = clock_->After(executor_, kGatheringTime, [this] {
        changed_.NotifyAll();
        gathering_.reset();
      });
    }
    co_return std::exchange(pieces_, Json::array());
  }

  // What was read before a crash is void if its request must be made again.
  bool keeps_earlier_reads() const { return keeps_earlier_reads_; }

 private:
  std::shared_ptr<Clock> clock_;
  asio::any_io_executor executor_;
  Condition changed_;
  Clock::Alarm gathering_;
  Json pieces_ = Json::array();
  bool has_begun_ = false;
  bool is_closed_ = false;
  bool keeps_earlier_reads_;
};

Task<> WritePieces(engine::Journal& journal, ReplyStream& stream, const EffectStarted& asked) {
  Json pieces = co_await stream.Take();
  journal.Write(EffectFinished{asked.key, asked.digest, asked.kind, asked.mod, std::move(pieces)});
}

Task<Result<Json>> RecordPieces(kernel::Scope scope, std::shared_ptr<ReplyStream> stream) {
  engine::Journal& journal = engine::JournalOf(scope);
  const EffectStarted asked{scope.key(), journal.DigestOf(engine::kPiecesEffect, nullptr),
                            std::string(engine::kPiecesEffect), std::string(scope.origin())};
  if (!stream->keeps_earlier_reads() ||
      journal.Consult(asked.key, asked.digest, /*safe_to_repeat=*/true).course !=
          engine::Course::kUseRecorded) {
    BOOST_OUTCOME_CO_TRY(co_await journal.Perform(asked.key, std::nullopt,
                                                  WritePieces(journal, *stream, asked), &asked));
  }
  co_return journal.RecordedValue(asked.key);
}

Task<Result<std::vector<ReplyPiece>>> ReadPieces(std::shared_ptr<kernel::Frame> frame,
                                                 kernel::Scope scope,
                                                 std::shared_ptr<ReplyStream> stream) {
  if (!stream) co_return Error{ErrorCode::kInvalidArgument, "only OpenStream's can be read"};
  const kernel::Frame::Pause pause(*frame);
  // A key of their own, since their number differs when a request is made again.
  BOOST_OUTCOME_CO_TRY(const Json pieces, co_await Leg::Of(scope).work().Supervise(RecordPieces(
                                              scope.Extended("/pieces"), std::move(stream))));
  co_return FromJson<std::vector<ReplyPiece>>(pieces);
}

Task<> WatchPieces(Host host, std::shared_ptr<Outlet> stream, Host::PieceFunction on_piece) {
  while (true) {
    const std::vector<ReplyPiece> pieces = (co_await host.ReadStream(stream)).value();
    if (pieces.empty()) co_return;
    for (const ReplyPiece& piece : pieces) {
      host.Relay(piece);
      co_await on_piece(piece);
    }
  }
}

}  // namespace

std::shared_ptr<Outlet> Host::OpenStream() {
  return std::make_shared<ReplyStream>(Leg::Of(frame_->scope()));
}

Task<Result<std::vector<ReplyPiece>>> Host::ReadStream(std::shared_ptr<Outlet> stream) {
  return ReadPieces(frame_, frame_->Enter(),
                    std::dynamic_pointer_cast<ReplyStream>(std::move(stream)));
}

void Host::Relay(const ReplyPiece& piece) {
  Leg& leg = Leg::Of(frame_->scope());
  if (Outlet* above = frame_->scope().outlet()) {
    above->Put(ToJson(piece));
  } else if (piece.kind == PieceKind::kText || piece.kind == PieceKind::kThinking) {
    leg.StreamText({leg.journal().Masked(piece.text), piece.kind == PieceKind::kThinking});
  }
}

Task<TurnStep::Answer> Host::WatchStep(Next<TurnStep> next, TurnStep step, PieceFunction on_piece) {
  const std::shared_ptr<Outlet> stream = OpenStream();
  std::optional<TurnStep::Answer> answer;
  std::vector<Task<>> both;
  both.push_back(StoreResult(next(step, {.outlet = stream}), answer));
  both.push_back(WatchPieces(*this, stream, std::move(on_piece)));
  co_await WhenAll(std::move(both));
  co_return std::move(*answer);
}

}  // namespace modrail

// The process behind a Proxy: starting or borrowing it, letting it go, and starting it again.

#include <absl/cleanup/cleanup.h>

#include <boost/asio/post.hpp>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/readings.hpp"
#include "mods/remote/proxy_visit.hpp"

namespace modrail::mods::remote {
namespace {

constexpr int kProtocolVersion = 1;
constexpr std::chrono::seconds kPingLimit{1};
constexpr std::chrono::seconds kReadingsLimit{5};

Result<OnFailure> OnFailureOf(const Json& registration) {
  const Json& word = Member(registration, "onFailure");
  if (word.is_null())
    return Member(registration, "failOpen") == true ? OnFailure::kAllow : OnFailure::kBlock;
  if (const auto course = FromJson<OnFailure>(word)) return course;
  return Error{ErrorCode::kMiswired,
               Concat(R"(onFailure must be "ask", "block" or "allow", not )", DumpJson(word))};
}

Task<> RecordReadings(Host host, Json readings) {
  const auto give = [&readings]() -> Task<Result<Json>> { co_return readings; };
  (void)co_await host.Perform({std::string(Readings::kKind), nullptr, true, give});
}

}  // namespace

remote::Listen Proxy::ListenerOfProcess() {
  return [weak = weak_from_this()](RpcPeer&, Json message) {
    const auto self = weak.lock();
    if (!self || self->closed_) return;
    if (StringMember(message, "method") == "readings" && self->is_shared()) {
      self->NoteReadings(Member(message, "params"));
    } else {
      self->Listen(std::move(message));
    }
  };
}

Task<Result<Json>> Proxy::Initialize() {
  Json params{{"protocol", kProtocolVersion},
              {"name", file_.name},
              {"root", file_.root},
              {"file", file_.path},
              {"options", options_}};
  if (is_shared() && session_.random_seed != 0)
    params["seed"] = ShortDigest({Concat(session_.random_seed), file_.name});
  if (const auto recorded = session_.Shared<Readings>(); recorded->by_mod.contains(file_.name))
    params["readings"] = recorded->by_mod[file_.name];
  if (loan_) params["loan"] = loan_->terms;
  ++unanswered_;
  auto registration = co_await connection_->Ask("initialize", std::move(params), kStartLimit);
  --unanswered_;
  co_return registration;
}

// Gives the registration, or nothing if there is no process to borrow. Only a new one's failure is
// taken for the mod's.
Task<std::optional<Result<Json>>> Proxy::Borrow(Lender& lender) {
  for (const bool must_be_new : {false, true}) {
    loan_ = co_await lender.Lend(file_, session_, ListenerOfProcess(), must_be_new);
    if (!loan_) break;
    connection_ = loan_->connection;
    Result<Json> registration = co_await Initialize();
    if (registration || !loan_->has_served) co_return registration;
    LetGo(/*is_quiet=*/false);
  }
  co_return std::nullopt;
}

Task<Result<Json>> Proxy::StartOwn() {
  LetGo(/*is_quiet=*/false);
  BOOST_OUTCOME_CO_TRY(const Command command,
                       co_await RunBlocking([this] { return CommandFor(file_, session_); }));
  if (closed_) co_return Error{ErrorCode::kRefused, "the session is closed"};
  BOOST_OUTCOME_CO_TRY(connection_,
                       RpcPeer::Start(executor_, command, ModProtocol(ListenerOfProcess())));
  co_return co_await Initialize();
}

void Proxy::LetGo(bool is_quiet) {
  if (!loan_) {
    if (connection_) connection_->End("was let go with the session");
    return;
  }
  // What is left of this opening must not reach a process that serves the next.
  if (is_quiet) {
    connection_ = std::make_shared<RpcPeer>(executor_);
    connection_->End("was let go with the session");
  }
  std::exchange(loan_, std::nullopt)->give_back(is_quiet);
}

Task<Result<void>> Proxy::Start() {
  const std::shared_ptr<Lender> lender = registration_.is_null() ? TakeLender(session_) : nullptr;
  std::optional<Result<Json>> answer;
  if (lender && IsScript(file_)) answer = co_await Borrow(*lender);
  if (!answer) answer = co_await StartOwn();
  BOOST_OUTCOME_CO_TRY(Json registration, std::move(*answer));
  reads_transcript_ = !loan_ || Member(registration, "readsTranscript") != false;
  if (registration.is_object()) registration.erase("readsTranscript");
  if (!Member(registration, "handlers").is_array())
    co_return Error{ErrorCode::kMiswired, R"(it must answer initialize with {"handlers": [...]})"};
  if (!registration_.is_null())
    co_return registration == registration_
        ? Ok()
        : Error{ErrorCode::kMiswired, "it has other handlers than when the session was opened"};
  for (const Json& handler : registration["handlers"]) {
    BOOST_OUTCOME_CO_TRY(selections_.emplace_back(), Selection::Parse(handler, session_.root));
  }
  BOOST_OUTCOME_CO_TRY(on_failure_, OnFailureOf(registration));
  registration_ = std::move(registration);
  co_return Ok();
}

Task<Observed> Proxy::BeginReadings(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
  readings_host_ = host;
  for (Json& readings : std::exchange(early_readings_, {})) NoteReadings(std::move(readings));
  co_return co_await next(event);
}

void Proxy::NoteReadings(Json readings) {
  if (!session_.is_recorded) return;
  if (!readings_host_) return early_readings_.push_back(std::move(readings));
  Job::Start(executor_, RecordReadings(*readings_host_, std::move(readings)));
}

Task<Observed> Proxy::EndReadings(Host& host, const SessionClose& event, Next<SessionClose> next) {
  const Observed answer = co_await next(event);
  if (!session_.is_recorded || loan_ || connection_->ended()) co_return answer;
  const std::shared_ptr<void> pause = host.StopClock();
  const std::shared_ptr<RpcPeer> connection = connection_;
  const Result<Json> rest = co_await connection->Ask("readings", Json::object(), kReadingsLimit);
  if (rest && !rest.value().empty()) co_await RecordReadings(host, rest.value());
  co_return answer;
}

Task<> Proxy::AwaitRest(std::weak_ptr<Proxy> proxy) {
  const std::shared_ptr<Proxy> self = proxy.lock();
  if (!self || self->closed_ || self->connection_->ended()) co_return;
  const std::shared_ptr<RpcPeer> connection = self->connection_;
  (void)co_await connection->Ask("ping", Json::object(), kStartLimit);
}

void Proxy::Close() {
  closed_ = true;
  LetGo(/*is_quiet=*/loan_ && !connection_->ended() && unanswered_ == 0 && menders_ == 0 &&
        !registration_.is_null());
  session_host_.reset();
  readings_host_.reset();
  visits_.clear();
  programs_.clear();
  timers_.clear();
  seat_->RemoveScratch();
}

Task<> Proxy::EnsureRunning() {
  // A handler that has just been given up on gets its turn to have the process checked.
  const auto is_given_up = [](const auto& each) {
    const auto& cancellation = each.second->cancellation;
    return cancellation && cancellation->cancelled() != asio::cancellation_type::none;
  };
  while (std::ranges::any_of(visits_, is_given_up))
    co_await asio::post(executor_, asio::use_awaitable);
  if (menders_ == 0 && !connection_->ended()) co_return;
  ++menders_;
  const absl::Cleanup leave = [this] { --menders_; };
  const Mutex::Guard guard = co_await mending_.Lock();
  if (!connection_->ended()) co_return;
  try {
    co_await Restart();
  } catch (...) {
    connection_->End("could not be started again");
    end_was_reported_ = true;
    throw;
  }
}

Task<> Proxy::Restart() {
  if (!std::exchange(end_was_reported_, false) && session_host_ && session_.is_recorded)
    session_host_->ReportFailure(kOutsideAnyEvent, "its process " + *connection_->ended(),
                                 /*refused=*/false);
  std::erase_if(timers_, [](const auto& timer) {
    if (!timer.second.of_the_opening) timer.second.cancel();
    return !timer.second.of_the_opening;
  });
  (co_await Start()).value();
  for (Memory& memory : memories_) {
    const auto visit = std::make_shared<Visit>(executor_, std::nullopt);
    visit->memory = &memory;
    (void)co_await Conduct(visit, "handle", memory.params);
  }
}

// One that spins is ended, so that the next event gets a new one.
void Proxy::CheckItListens() {
  ++menders_;
  const auto check = [](std::shared_ptr<Proxy> self,
                        std::shared_ptr<RpcPeer> connection) -> Task<> {
    const absl::Cleanup leave = [&] { --self->menders_; };
    const Mutex::Guard guard = co_await self->mending_.Lock();
    if (!co_await connection->Ask("ping", Json::object(), kPingLimit) &&
        connection == self->connection_)
      self->end_was_reported_ = true;
  };
  Job::Start(executor_, check(shared_from_this(), connection_));
}

}  // namespace modrail::mods::remote

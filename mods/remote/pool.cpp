#include "mods/remote/pool.hpp"

#include <absl/cleanup/cleanup.h>

#include <thread>

#include "modrail/base/clock.hpp"
#include "mods/remote/launch.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::chrono::milliseconds kPoolRound{300};

// The processes of one mod. To start one takes as long as hundreds of short sessions do, so a
// session rather waits for one that is busy.
class Crew : public std::enable_shared_from_this<Crew> {
 public:
  // It owns itself for as long as it is in use, so that no process outlasts the loop.
  static std::shared_ptr<Crew> Start(const asio::any_io_executor& executor, Command command) {
    auto crew = std::make_shared<Crew>(executor, std::move(command));
    crew->rounds_ = Job::Start(executor, MakeRounds(crew));
    return crew;
  }

  Crew(const asio::any_io_executor& executor, Command command)
      : executor_(executor), command_(std::move(command)), freed_(executor) {}

  bool Serves(const asio::any_io_executor& executor) const {
    return !is_dismissed_ && executor == executor_;
  }

  Task<std::optional<Loan>> Lend(const ModFile& file, const SessionInfo& session, Listen listen,
                                 bool must_be_new) {
    ++waiting_;
    const absl::Cleanup leave = [this] { --waiting_; };
    while (!must_be_new && idle_.empty() && busy_ >= size_) co_await freed_.Wait();
    const bool has_served = !must_be_new && !idle_.empty();
    Worker worker;
    if (has_served) {
      worker = std::move(idle_.back());
      idle_.pop_back();
    } else if (!Hire(file, session, worker)) {
      freed_.NotifyOne();
      co_return std::nullopt;
    }
    ++busy_;
    *worker.listen = std::move(listen);
    co_return Loan{worker.connection,
                   has_served,
                   {{"directory", DirectoryFor(file, session)}, {"passes", true}},
                   [self = shared_from_this(), worker](bool is_quiet) {
                     *worker.listen = [](RpcPeer&, const Json&) {};
                     if (!is_quiet || self->is_dismissed_) return self->TakeBack(worker, false);
                     Job::Start(self->executor_, Tidy(self, worker));
                   }};
  }

  void Dismiss() {
    is_dismissed_ = true;
    for (const Worker& worker : std::exchange(idle_, {})) worker.connection->End("was let go");
    if (const auto rounds = std::exchange(rounds_, nullptr)) rounds->Cancel();
  }

 private:
  struct Worker {
    std::shared_ptr<RpcPeer> connection;
    std::shared_ptr<Listen> listen;  // Its borrower's.
  };

  bool Hire(const ModFile& file, const SessionInfo& session, Worker& worker) {
    command_.directory = DirectoryFor(file, session);
    worker.listen = std::make_shared<Listen>();
    const auto forward = [listen = worker.listen](RpcPeer& peer, Json message) {
      const Listen current = *listen;  // The call may end the loan.
      current(peer, std::move(message));
    };
    const auto started = RpcPeer::Start(executor_, command_, ModProtocol(forward));
    if (started) worker.connection = started.value();
    return started.has_value();
  }

  static Task<> Tidy(std::shared_ptr<Crew> self, Worker worker) {
    self->TakeBack(worker, co_await Release(worker.connection));
  }

  void TakeBack(const Worker& worker, bool can_serve) {
    --busy_;
    ++returns_;
    if (can_serve && !is_dismissed_) {
      idle_.push_back(worker);
    } else {
      worker.connection->End("was let go with the session");
    }
    freed_.NotifyOne();
  }

  static Task<> MakeRounds(std::shared_ptr<Crew> self) {
    while (true) {
      co_await Clock::System()->Sleep(kPoolRound);
      if (std::exchange(self->returns_, 0) > 0) continue;
      if (self->busy_ == 0 && self->waiting_ == 0) break;
      // The sessions are long, or their handlers wait for something, so more processes pay.
      if (self->waiting_ > 0) self->size_ += self->size_ / 2;
      self->freed_.NotifyAll();
    }
    self->rounds_.reset();
    self->Dismiss();
  }

  asio::any_io_executor executor_;
  Command command_;
  Condition freed_;
  std::shared_ptr<Job> rounds_;
  std::vector<Worker> idle_;
  unsigned size_ = std::max(3U, std::thread::hardware_concurrency());
  unsigned busy_ = 0;
  int waiting_ = 0;
  int returns_ = 0;  // In this round.
  bool is_dismissed_ = false;
};

class Pool final : public Lender {
 public:
  ~Pool() override {
    for (const auto& [name, weak] : crews_) {
      if (const auto crew = weak.lock()) crew->Dismiss();
    }
  }

  Task<std::optional<Loan>> Lend(const ModFile& file, const SessionInfo& session, Listen listen,
                                 bool must_be_new) override {
    if (session.is_recorded) co_return std::nullopt;
    const asio::any_io_executor executor = co_await asio::this_coro::executor;
    if (!commands_.contains(file.name)) {
      const auto command = co_await RunBlocking([&] { return CommandFor(file, session); });
      if (!command) co_return std::nullopt;
      commands_.emplace(file.name, command.value());
    }
    std::shared_ptr<Crew> crew = crews_[file.name].lock();
    if (!crew || !crew->Serves(executor))
      crews_[file.name] = crew = Crew::Start(executor, commands_.at(file.name));
    co_return co_await crew->Lend(file, session, std::move(listen), must_be_new);
  }

 private:
  // By the mod's name.
  std::map<std::string, Command> commands_;
  std::map<std::string, std::weak_ptr<Crew>> crews_;
};

}  // namespace

std::shared_ptr<Lender> MakePool() { return std::make_shared<Pool>(); }

}  // namespace modrail::mods::remote

// Runs a SqliteLog on a thread of its own, and commits the appends that wait for it together.

#include "modrail/persistence/sqlite_store.hpp"

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "persistence/sqlite/sqlite_log.hpp"
#include "persistence/src/listeners.hpp"
#include "persistence/src/sql_store.hpp"

namespace modrail {
namespace {

using sqlite::SqliteLog;

// Giving up loses what a tool has done, so it outlasts a rewrite of a large log.
constexpr std::chrono::minutes kAppendWaitMax{10};
constexpr std::chrono::seconds kReaderWaitMax{10};
constexpr std::chrono::milliseconds kBusyPause{100};

template <class Work>
std::optional<Error> ErrorThrownBy(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const ResultError& error) {
    return Error{error.code(), error.what()};
  } catch (const std::exception& error) {
    return Error{ErrorCode::kInternal, error.what()};
  }
}

constexpr SqlDialect kSqliteDialect{
    .select_tasks = "SELECT " MODRAIL_TASK_COLUMNS("NULL",
      "(SELECT max(position) & 0xFFFFFFFF FROM records WHERE position BETWEEN s.number << 32 AND "
      "(s.number << 32) + 0xFFFFFFFF), s.parent_seq") " FROM tasks t JOIN sessions s ON s.number = t.session ",
    .task_is_listed = "t.id IN (SELECT value FROM json_each($1))",
    .open_tasks = "tasks INDEXED BY open_tasks",
    .end_claim = "claimed_until_ms = 0",
    .tell_workers = ""};

class SqliteStore final : public SqlStore {
 public:
  SqliteStore(const std::filesystem::path& path, SqliteOptions options)
      : SqlStore(kSqliteDialect),
        log_(path, options),
        commits_in_place_(options.commits_in_place),
        thread_([this] { Serve(); }) {}

  ~SqliteStore() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  Task<Result<SessionLock>> Acquire(std::string session_id, std::int64_t edition) override {
    Result<SessionLock> lock = SessionLock();
    BOOST_OUTCOME_CO_TRY(
        co_await Enqueue([&] { lock = log_.Acquire(session_id, edition); }, /*joins_group=*/true));
    co_return lock;
  }

  Task<Result<void>> Release(SessionLock lock) override {
    return Enqueue([this, lock = std::move(lock)] { log_.Release(lock); });
  }

  Task<Result<void>> Append(SessionLock lock, std::int64_t expected_seq,
                            std::vector<StoredRecord> records) override {
    Result<void> verdict = Ok();
    for (const auto start = std::chrono::steady_clock::now();;
         co_await Clock::System()->Sleep(kBusyPause)) {
      const Result<void> committed = co_await Enqueue(
          [&] { verdict = log_.Append(lock, expected_seq, records); }, /*joins_group=*/true);
      if (committed) co_return verdict;
      if (committed.error().code != ErrorCode::kBusy ||
          std::chrono::steady_clock::now() - start > kAppendWaitMax)
        co_return committed;
    }
  }

  Task<Result<std::vector<StoredRecord>>> Read(std::string session_id, RecordQuery query) override {
    return Call([this, id = std::move(session_id), query = std::move(query)] {
      return log_.Read(id, query);
    });
  }

  Task<Result<void>> Skim(std::string session_id, const SkimQuery& query) override {
    co_return co_await Enqueue([&] { log_.Skim(session_id, query); });
  }

  Task<Result<std::vector<SessionEntry>>> List(SessionFilter filter) override {
    co_return co_await Call([&] { return log_.List(filter); });
  }

  Task<Result<void>> Fork(ForkPoint parent, std::string session_id) override {
    co_return co_await Enqueue([&] { log_.Fork(parent, session_id); });
  }

  Task<Result<std::int64_t>> Post(std::string session_id, std::string kind, Json payload) override {
    const auto id = co_await Call([&] { return log_.Post(session_id, kind, payload); });
    listeners_->Tell(session_id);
    co_return id;
  }

  std::optional<std::int64_t> InboxStamp() const override { return log_.InboxStamp(); }

  Task<Result<void>> SaveSnapshot(std::string session_id,
                                  std::optional<Snapshot> snapshot) override {
    co_return co_await Enqueue([&] { log_.SaveSnapshot(session_id, snapshot); });
  }
  Task<Result<std::optional<Snapshot>>> LoadSnapshot(std::string session_id) override {
    co_return co_await Call([&] { return log_.LoadSnapshot(session_id); });
  }
  Task<Result<void>> MarkImported(std::string session_id, std::int64_t seq,
                                  std::int64_t inbox_id) override {
    co_return co_await Enqueue([&] { log_.MarkImported(session_id, seq, inbox_id); });
  }
  Task<Result<std::vector<std::string>>> CheckIntegrity() override {
    BOOST_OUTCOME_CO_TRY(auto problems, co_await Call([this] { return log_.CheckIntegrity(); }));
    auto of_inbox = co_await SqlStore::CheckIntegrity();
    // A damaged page is a finding here, and no failure.
    if (!of_inbox && of_inbox.error().code != ErrorCode::kLogDamaged) co_return of_inbox;
    for (const auto& each : of_inbox ? of_inbox.value() : std::vector{of_inbox.error().message}) {
      if (std::ranges::count(problems, each) == 0) problems.push_back(each);
    }
    co_return problems;
  }
  Task<Result<void>> Erase(Erasure erasure) override {
    co_return co_await Enqueue([&] { log_.Erase(erasure); });
  }

  Task<Result<void>> Purge() override {
    BOOST_OUTCOME_CO_TRY(co_await Enqueue([this] { log_.Rewrite(); }));
    co_return co_await Scrub();
  }

  // It waits for a reader here, since on the store's thread all others would wait too.
  Task<Result<void>> Scrub() override {
    for (const auto start = std::chrono::steady_clock::now();
         std::chrono::steady_clock::now() - start < kReaderWaitMax;
         co_await Clock::System()->Sleep(kBusyPause)) {
      BOOST_OUTCOME_CO_TRY(const bool done, co_await Call([this] { return log_.Scrub(); }));
      if (done) co_return Ok();
    }
    co_return Error{ErrorCode::kBusy,
                    Concat("another program keeps a read of ", log_.path(), " open; close it")};
  }

  Task<Result<void>> Backup(std::filesystem::path file) override {
    co_return co_await Enqueue([&] { log_.Backup(file); });
  }

  std::shared_ptr<void> Listen(const std::string& session_id,
                               std::function<void()> changed) override {
    return listeners_->Add(session_id, std::move(changed));
  }

  Task<Result<std::string>> Admit(TaskRequest request) override {
    const auto id = co_await Call([&] { return log_.SubmitTask(request); });
    listeners_->Tell("");
    co_return id;
  }

  Task<Result<std::vector<TaskEntry>>> Claim(std::int64_t count, bool last_try) override {
    return Call([this, count, last_try] { return log_.ClaimTasks(count, last_try); });
  }

  Task<Result<void>> Wake(std::string session_id) override {
    const auto woken = co_await SqlStore::Wake(std::move(session_id));
    listeners_->Tell("");
    co_return woken;
  }

  std::string Name() const override { return log_.path(); }
  std::vector<std::string> FormerNames() const override { return log_.former_paths(); }

  std::optional<std::string> TakeWarning() override {
    const std::lock_guard lock(mutex_);
    return std::exchange(warning_, std::nullopt);
  }

  std::vector<std::filesystem::path> Files() const override {
    const std::string& path = log_.path();
    if (path.empty()) return {};
    return {path, path + "-wal", path + "-shm", path + "-lock"};
  }

 private:
  // Lives in the frame of the coroutine that waits for it.
  struct Request {
    std::function<void()> work;
    bool joins_group;
    std::function<void()> resume;
    std::optional<Error> error;
  };

  Task<Result<void>> Execute(Statement statement, RowReader read) override {
    const auto run = [&] {
      sqlite::Rows rows = log_.database().Query(statement.sql);
      rows.BindNumbered(statement.values);
      while (rows.Next()) read(rows);
    };
    co_return co_await Enqueue([&] { statement.writes ? log_.Transact(run) : run(); });
  }

  bool is_read_only() override { return log_.is_read_only(); }

  Task<Result<void>> Enqueue(std::function<void()> work, bool joins_group = false) {
    Request request{std::move(work), joins_group};
    co_await AwaitCallback([&](std::function<void()> resume) {
      request.resume = std::move(resume);
      if (joins_group && commits_in_place_ && TryCommitHere(request)) return;
      {
        const std::lock_guard lock(mutex_);
        queue_.push_back(&request);
      }
      wake_.notify_one();
    });
    if (request.error) co_return std::move(*request.error);
    co_return Ok();
  }

  template <class Work>
  Task<Result<std::invoke_result_t<Work>>> Call(Work work) {
    std::invoke_result_t<Work> value{};
    BOOST_OUTCOME_CO_TRY(co_await Enqueue([&] { value = work(); }));
    co_return value;
  }

  bool TryCommitHere(Request& request) {
    const std::unique_lock turn(log_mutex_, std::try_to_lock);
    if (!turn.owns_lock() || !log_.ReserveIfQuiet()) return false;
    CommitGroup(std::array{&request});
    return true;
  }

  void Serve() {
    for (std::vector<Request*> requests;; requests.clear()) {
      {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
        if (queue_.empty()) return;
        requests.swap(queue_);
      }
      std::vector<Request*> group;
      std::vector<Request*> others;
      for (Request* request : requests) (request->joins_group ? group : others).push_back(request);
      const std::lock_guard turn(log_mutex_);
      CommitGroup(group);
      for (Request* request : others) Finish(*request, ErrorThrownBy(request->work));
    }
  }

  void CommitGroup(std::span<Request* const> group) {
    if (group.empty()) return;
    const std::optional<Error> error = ErrorThrownBy([&] {
      log_.Transact([&] {
        for (Request* request : group) request->work();
      });
    });
    // One of them may be the cause. An append that did land is refused the second time.
    if (error && error->code != ErrorCode::kBusy && group.size() > 1) {
      CommitGroup(group.first(group.size() / 2));
      return CommitGroup(group.subspan(group.size() / 2));
    }
    if (auto warning = log_.WatchWal()) {
      const std::lock_guard lock(mutex_);
      warning_ = std::move(warning);
    }
    for (Request* request : group) Finish(*request, error);
  }

  static void Finish(Request& request, std::optional<Error> error) {
    request.error = std::move(error);
    // Moved out first, since resuming destroys the request.
    std::exchange(request.resume, nullptr)();
  }

  SqliteLog log_;
  std::mutex log_mutex_;  // Held by whichever thread uses `log_`.
  const bool commits_in_place_;
  std::shared_ptr<Listeners> listeners_ = std::make_shared<Listeners>();
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Request*> queue_;

  std::optional<std::string> warning_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

Result<std::shared_ptr<EventStore>> OpenSqliteStore(const std::filesystem::path& path,
                                                    SqliteOptions options) {
  std::shared_ptr<EventStore> store;
  if (auto error = ErrorThrownBy([&] { store = std::make_shared<SqliteStore>(path, options); })) {
    return std::move(*error);
  }
  return store;
}

}  // namespace modrail

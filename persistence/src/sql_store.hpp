#pragma once

#include "modrail/persistence/skimming.hpp"
#include "persistence/src/rows.hpp"

namespace modrail {

// Where a database's SQL differs in the statements that SqlStore writes.
struct SqlDialect {
  // Selects MODRAIL_TASK_COLUMNS from a task `t` and its session `s`, up to the WHERE.
  const char* select_tasks;
  const char* task_is_listed;  // Holds if `t.id` is in the JSON array $1.
  const char* open_tasks;      // The table of tasks, for a search among those that have not ended.
  const char* end_claim;       // An assignment that makes a task claimable.
  const char* tell_workers;    // Ends an UPDATE after which a task may be claimed.
  bool quotes_keys = false;    // Whether the keys of mods' stores are kept as JSON strings.
};

// The rules that are the same in every SQL database, over one way to run a statement. A database
// adds the operations whose locking is its own: those of a session's lock, Append, Fork, Admit,
// Claim and Erase. Each is one round trip there, which a shared transaction could not be.
class SqlStore : public EventStore, public TaskQueue, public Skimmer {
 public:
  Task<Result<std::int64_t>> ReadEdition(std::string session_id) override;
  Task<Result<std::vector<InboxEntry>>> ReadInbox(std::string session_id,
                                                  std::int64_t after_id) override;
  Task<Result<StateValue>> ReadValue(ModStore mod_store, std::string key) override;
  Task<Result<std::vector<std::string>>> ReadKeys(ModStore mod_store) override;
  Task<Result<StateChange>> ReadWriteOutcome(std::string token) override;
  Task<Result<std::int64_t>> ImportedSeq(std::string session_id) override;
  Task<Result<std::vector<Json>>> ReadReceipts() override;
  Task<Result<void>> SetOnHold(std::string session_id, bool on_hold) override;
  Task<Result<std::vector<std::string>>> CheckIntegrity() override;

  TaskQueue* tasks() override { return this; }
  Task<Result<TaskEntry>> Submit(TaskRequest request) override;
  Task<Result<std::vector<TaskEntry>>> Find(std::vector<std::string> ids) override;
  Task<Result<std::vector<TaskEntry>>> ListOpen(std::string principal) override;
  Task<Result<std::int64_t>> CountQueued() override;
  Task<Result<void>> Forgive(std::string id, std::int64_t tries) override;
  Task<Result<void>> Wake(std::string session_id) override;
  Task<Result<bool>> GiveUp(std::string id, RunStatus status, Error error) override;

 protected:
  // `sql` outlives the store's connections, which keep it prepared under its address. Its
  // parameters are $1, $2 and so on. It may be sent twice if a connection fails.
  struct Statement {
    const char* sql;
    std::vector<std::string> values;
    bool writes = false;
  };
  // It runs on the store's thread, and may throw ResultError.
  using RowReader = std::function<void(const Row&)>;

  explicit SqlStore(const SqlDialect& dialect);

  // Runs `statement` as a transaction of its own.
  virtual Task<Result<void>> Execute(Statement statement, RowReader read) = 0;
  // The part of Submit that writes. It gives the id of the task that stands for `request`.
  virtual Task<Result<std::string>> Admit(TaskRequest request) = 0;
  // A log that cannot be written was not migrated, and may have an older format.
  virtual bool is_read_only() = 0;

  template <class Convert>
  auto All(Statement statement, Convert convert)
      -> Task<Result<std::vector<std::invoke_result_t<Convert, const Row&>>>> {
    std::vector<std::invoke_result_t<Convert, const Row&>> all;
    BOOST_OUTCOME_CO_TRY(co_await Execute(std::move(statement),
                                          [&](const Row& row) { all.push_back(convert(row)); }));
    co_return boost::outcome_v2::success(std::move(all));
  }
  // The first column of the last row, or `otherwise` if there is no row.
  Task<Result<std::int64_t>> Number(Statement statement, Result<std::int64_t> otherwise = 0);
  Task<Result<void>> Change(const char* sql, std::vector<std::string> values) {
    return Execute({sql, std::move(values), /*writes=*/true}, [](const Row&) {});
  }

 private:
  const bool quotes_keys_;
  const std::string find_tasks_;
  const std::string list_open_tasks_;
  const std::string wake_task_;
  const std::string give_up_task_;
};

}  // namespace modrail

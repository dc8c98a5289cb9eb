#include "modrail/base/text.hpp"
#include "modrail/mods/configuration.hpp"
#include "platform/terminal.hpp"
#include "server/adoption.hpp"
#include "server/api.hpp"
#include "snapshots/store.hpp"
#include "snapshots/upkeep/removal.hpp"
#include "views/answers.hpp"
#include "views/listings.hpp"

namespace modrail::server {
namespace {

constexpr std::int64_t kPageUsual = 100;
constexpr std::int64_t kPageMax = 1000;
constexpr std::int64_t kOffsetMax = std::int64_t{1} << 32;

struct DecisionBody {
  bool allow = false;
  std::optional<std::string> reason;
  std::optional<std::int64_t> request;
  std::optional<Answers> answers;
  MODRAIL_FIELDS(DecisionBody, allow, reason, request, answers)
};

struct ForkBody {
  std::optional<std::int64_t> at;
  std::optional<std::string> session_id;
  MODRAIL_FIELDS(ForkBody, at, session_id)
};

// A task shows as ended a moment before its worker lets the session go.
Task<Result<SessionEntry>> OwnSessionAtRest(const Call& call) {
  constexpr int kLooks = 40;
  for (int look = 1;; ++look) {
    BOOST_OUTCOME_CO_TRY(SessionEntry entry, co_await OwnSession(call, call.segments[0]));
    if (!entry.locked || entry.has_open_task || look == kLooks) co_return entry;
    co_await Clock::System()->Sleep(std::chrono::milliseconds(50));
  }
}

}  // namespace

Answer ListWaitingCalls(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const auto tasks, co_await call.tasks().ListOpen(call.principal));
  Json all = Json::array();
  std::int64_t unreadable = 0;
  for (const TaskEntry& task : tasks) {
    if (!task.status) continue;
    const auto pending = co_await ListApprovals(call.store(), task.session_id);
    if (!pending && pending.error().code == ErrorCode::kNetwork) co_return pending.error();
    if (!pending) {
      ++unreadable;
      PrintWarning("approvals are left out: " + pending.error().message);
      continue;
    }
    for (const PendingApproval& each : pending.value())
      all.emplace_back(ApprovalToJson(each))["task_id"] = task.id;
  }
  http::Response response = JsonResponse(all);
  response.headers["Modrail-Unreadable"] = Concat(unreadable);
  co_return response;
}

Answer DecideCall(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await OwnSession(call, call.segments[0]));
  BOOST_OUTCOME_CO_TRY(auto body, call.Body<DecisionBody>());
  if (body.reason) body.reason = WithoutSecrets(call.service, *body.reason);
  Answers answers = body.answers.value_or(Answers());
  for (auto& [question, answer] : answers) answer = WithoutSecrets(call.service, answer);
  BOOST_OUTCOME_CO_TRY(co_await AdoptOpenRun(call.store(), entry.id));
  BOOST_OUTCOME_CO_TRY(
      const ApprovalReceipt receipt,
      co_await AnswerCall(call.store(), entry.id, call.segments[1],
                          {body.allow, body.reason, body.request, call.principal}, answers));
  const char* standing = receipt.allow ? "approved" : "denied";
  if (receipt.allow != body.allow || (!answers.empty() && !receipt.is_new))
    co_return Refusal(409, "already_decided", Concat("the call was ", standing, " already"));
  co_return JsonResponse(ReceiptToJson(receipt));
}

Answer ListOwnSessions(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const std::int64_t offset, call.Number("offset", 0, kOffsetMax));
  BOOST_OUTCOME_CO_TRY(const std::int64_t limit, call.Number("limit", kPageUsual, kPageMax));
  BOOST_OUTCOME_CO_TRY(const auto entries,
                       co_await call.store().List({.principal = call.principal}));
  Json all = Json::array();
  for (std::int64_t i = offset; i < std::min(offset + limit, std::ssize(entries)); ++i)
    all.push_back(SummaryToJson(co_await SummarizeSession(call.store(), entries[i])));
  co_return JsonResponse(all);
}

Answer ShowSession(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await OwnSession(call, call.segments[0]));
  Json json = SummaryToJson(co_await SummarizeSession(call.store(), entry));
  BOOST_OUTCOME_CO_TRY(const auto task_id, co_await OpenTaskOf(call.store(), entry));
  if (task_id) json["task_id"] = *task_id;
  co_return JsonResponse(json);
}

Answer ReadSession(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await OwnSession(call, call.segments[0]));
  BOOST_OUTCOME_CO_TRY(const std::int64_t after, call.Number("after", 0, kOffsetMax));
  BOOST_OUTCOME_CO_TRY(const std::int64_t limit, call.Number("limit", kPageUsual, kPageMax));
  Json all = Json::array();
  if (limit == 0) co_return JsonResponse(all);
  BOOST_OUTCOME_CO_TRY(const auto page, co_await call.store().Read(entry.id, {after, limit}));
  for (const StoredRecord& stored : page) {
    BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
    all.push_back(RecordForClient(record));
  }
  co_return JsonResponse(all);
}

Answer ForkOwnSession(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await OwnSessionAtRest(call));
  BOOST_OUTCOME_CO_TRY(const auto body, call.Body<ForkBody>());
  BOOST_OUTCOME_CO_TRY(const std::string id, NameSession(body.session_id));
  const ForkPoint parent{entry.id, body.at.value_or(entry.last_seq)};
  BOOST_OUTCOME_CO_TRY(co_await ForkSession(call.store(), parent, id));
  Json json{{"session_id", id}, {"parent_id", parent.session_id}, {"seq", parent.seq}};
  BOOST_OUTCOME_CO_TRY(co_await AdoptOpenRun(call.store(), id));
  BOOST_OUTCOME_CO_TRY(const SessionEntry fork, co_await OwnSession(call, id));
  BOOST_OUTCOME_CO_TRY(const auto task_id, co_await OpenTaskOf(call.store(), fork));
  if (task_id) json["task_id"] = *task_id;
  co_return JsonResponse(json, 201);
}

Answer EraseOwnSession(const Call& call) {
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await OwnSessionAtRest(call));
  // Whoever meant to erase only a part must not lose the whole.
  if (!call.query.empty() || !call.request.body.empty())
    co_return Error{ErrorCode::kInvalidArgument,
                    "it erases the whole session, and takes no parameters"};
  const auto remove_caches = [&](const ErasureReceipt& receipt) {
    (void)mods::RemoveCaches(mods::Places::FromEnvironment(), call.store(), receipt.sessions);
  };
  const auto stores = snapshots::FolderOfStores(call.store().Files(), call.store().Name(),
                                                mods::Places::FromEnvironment().state);
  bool lacks_note = false;
  const auto note_debt = [&](const ErasureReceipt& receipt, auto) -> Task<Result<void>> {
    lacks_note = co_await snapshots::NoteDebt(call.store(), stores, receipt.sessions);
    co_return Ok();
  };
  try {
    BOOST_OUTCOME_CO_TRY(
        const ErasureReceipt receipt,
        co_await EraseSession(call.store(), entry.id,
                              {.before_erasing = note_debt, .on_erased = remove_caches}));
    co_await snapshots::RemoveUnused(call.store(), stores, /*always=*/lacks_note);
    co_return JsonResponse(ToJson(receipt));
  } catch (const ResultError& error) {
    co_return Error{error.code(),
                    Concat("its snapshots stay until the next erasure: ", error.what())};
  }
}

}  // namespace modrail::server

// The routes for the calls that wait for approval.

#include "debugger/routes.hpp"
#include "environments/files/text_after_call.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "server/adoption.hpp"
#include "snapshots/git/texts.hpp"
#include "views/answers.hpp"
#include "views/listings.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kPreviewedFileBytesMax = 1 << 20;

// The sessions in which, and in whose subagents, nothing waited, with their last records at the
// time. The page asks often, and this spares it a look into each session of a long log.
using QuietSessions = std::map<std::string, std::int64_t>;

struct WaitingCallsCache {
  QuietSessions quiet;
  Mutex turns;
};

struct AnswerBody {
  bool allow = false;
  std::int64_t request = 0;  // So that only what was shown is approved.
  std::optional<std::string> reason;
  std::optional<Answers> answers;
  MODRAIL_FIELDS(AnswerBody, allow, request, reason, answers)
};

// The sessions at the top in which a call may have begun to wait, the oldest first. A subagent is
// reached through its parent.
Task<std::vector<SessionEntry>> SessionsToLookInto(const Context& context, QuietSessions& quiet) {
  std::vector<SessionEntry> entries = (co_await context.ListSessions()).value();
  const auto is_quiet = [&](const SessionEntry& entry) {
    const auto known = quiet.find(entry.id);
    return known != quiet.end() && known->second == entry.last_seq;
  };
  for (const SessionEntry& entry : entries) {
    if (is_quiet(entry)) continue;
    const auto status = co_await LoadStatus(*context.store, entry.id);
    if (status && status.value() != RunStatus::kRunning &&
        status.value() != RunStatus::kSuspended) {
      quiet[entry.id] = entry.last_seq;
    } else if (const auto agent = co_await LoadAgentIdentity(*context.store, entry.id);
               agent && agent.value()) {
      quiet[entry.id] = entry.last_seq;
      quiet.erase(agent.value()->root_id);
    }
  }
  std::erase_if(entries, is_quiet);
  std::ranges::reverse(entries);
  co_return entries;
}

Answer ShowWaitingCalls(std::shared_ptr<WaitingCallsCache> cache, const Request& request) {
  const auto turn = co_await cache->turns.Lock();
  const auto entries = co_await SessionsToLookInto(request.context, cache->quiet);
  Json calls = Json::array();
  Json unreadable = Json::array();
  for (const SessionEntry& entry : entries) {
    const auto waiting = co_await ListApprovals(request.store(), entry.id);
    if (!waiting) {
      unreadable.push_back(waiting.error().message);
    } else if (waiting.value().empty()) {
      cache->quiet[entry.id] = entry.last_seq;
    } else {
      std::ranges::transform(waiting.value(), std::back_inserter(calls), ApprovalToJson);
    }
  }
  co_return Json{{"calls", std::move(calls)}, {"unreadable", std::move(unreadable)}};
}

std::string HunksBetween(const std::string& before, const std::string& after) {
  constexpr int kAnyMode = 0644;
  snapshots::Objects objects({}, /*writes=*/false);
  const auto state_of = [&](const std::string& text) {
    return snapshots::FileState{snapshots::FileState::Kind::kFile, kAnyMode, objects.Put(text)};
  };
  const snapshots::Patch patch = PatchOf(objects, {{"file", state_of(before), state_of(after)}});
  return patch.files.empty() ? "" : ValidUtf8(patch.files[0].hunks);
}

// What a Write or an Edit would do to its file as that is now: its `hunks`, or that it `is_new`, or
// neither if that cannot be told.
Task<Json> PreviewOfFile(const Request& request, const PendingApproval& approval,
                         const std::filesystem::path& cwd) {
  const ApprovalRequested& call = approval.request;
  const std::string& path = StringMember(call.input, "file_path");
  if (path.starts_with('~')) co_return Json::object();
  const auto text = co_await RunBlocking(
      [&] { return ReadFile(cwd / path, kPreviewedFileBytesMax, request.store().Files()); });
  if (!text) co_return Json{{"is_new", text.error().code == ErrorCode::kNotFound}};
  if (text.value().find('\0') != std::string::npos) co_return Json::object();
  const std::string before =
      co_await request.context.program.mask(approval.root_session_id, text.value());
  const auto after =
      environments::TextAfterCall(call.tool, call.input, before, 4 * kPreviewedFileBytesMax);
  if (!after || after->text.find('\0') != std::string::npos) co_return Json::object();
  co_return Json{
      {"hunks", co_await RunBlocking([&] { return HunksBetween(before, after->text); })}};
}

// Where a waiting call would run, and what it would make of its file.
Answer ShowPreview(const Request& request) {
  const std::string& id = request.segments[0];
  BOOST_OUTCOME_CO_TRY(const auto waiting, co_await ListApprovals(request.store(), id));
  const auto approval = std::ranges::find_if(waiting, [&](const PendingApproval& each) {
    return each.session_id == id && Concat(each.seq) == request.segments[1];
  });
  if (approval == waiting.end()) co_return Error{ErrorCode::kNotFound, "that call waits no longer"};
  BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadSession(request.store(), id));
  BOOST_OUTCOME_CO_TRY(const SessionSettings settings,
                       co_await LoadSettings(request.store(), approval->root_session_id));
  const std::string cwd = state.cwd.empty() ? state.settings.root : state.cwd;
  Json preview{{"cwd", cwd}};
  const std::string& tool = approval->request.tool;
  // A principal's call may name any file of this machine.
  if ((tool == "Write" || tool == "Edit") && !request.context.principal &&
      request.context.program.acts_here(settings))
    preview.update(co_await PreviewOfFile(request, *approval, cwd));
  co_return preview;
}

// What the run of a session needs in order to go on: `state` is "running" if a process has it,
// "queued" if a server's worker will take it, "stopped" if it needs `resume`, and otherwise
// "ended".
Answer ShowNextOfRun(const Request& request) {
  const std::string& id = request.segments[0];
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await request.context.FindSession(id));
  BOOST_OUTCOME_CO_TRY(const auto status, co_await LoadStatus(request.store(), id));
  const char* state = "stopped";
  if (entry.has_open_task) state = "queued";
  if (entry.locked && status == RunStatus::kRunning) state = "running";
  if (status != RunStatus::kRunning && status != RunStatus::kSuspended) state = "ended";
  Json resume{"modrail", "resume", id};
  if (const std::string& log = request.context.program.log_flag; !log.empty())
    resume.insert(resume.end(), {"--log", log});
  co_return Json{{"state", state}, {"status", ToJson(status)}, {"resume", std::move(resume)}};
}

// The answer that stands is the first, so it may be another than the one that is given here.
Answer AnswerWaitingCall(const Request& request) {
  const std::string& id = request.segments[0];
  BOOST_OUTCOME_CO_TRY(auto body, request.Body<AnswerBody>());
  if (body.reason) body.reason = co_await request.context.program.mask(id, *body.reason);
  Answers answers = body.answers.value_or(Answers());
  for (auto& [question, answer] : answers)
    answer = co_await request.context.program.mask(id, answer);
  if (request.context.principal) {
    BOOST_OUTCOME_CO_TRY(co_await server::AdoptOpenRun(request.store(), id));
  }
  BOOST_OUTCOME_CO_TRY(
      const ApprovalReceipt receipt,
      co_await AnswerCall(request.store(), id, request.segments[1],
                          {body.allow, body.reason, body.request, request.context.principal},
                          answers));
  co_return ReceiptToJson(receipt);
}

}  // namespace

Routes ApprovalRoutes() {
  return {
      {"GET", "approvals",
       std::bind_front(ShowWaitingCalls, std::make_shared<WaitingCallsCache>())},
      {"GET", "approvals/{session}/{request}", ShowPreview},
      {"POST", "approvals/{session}/{call}", AnswerWaitingCall},
      {"GET", "next/{session}", ShowNextOfRun},
  };
}

}  // namespace modrail::debugger

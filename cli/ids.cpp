#include "cli/ids.hpp"

#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "cli/call_search.hpp"
#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "cli/terminal/call_lines.hpp"
#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kCandidatesShownMax = 10;

// A command that is not listed, such as one that is new, takes only whole ids.
bool OnlyReads(const Arguments& arguments) {
  static const std::set<std::string> readers{
      "approvals", "backtest", "bisect", "blame", "calls",   "changes", "debug",  "diff",
      "export",    "fork",     "replay", "show",  "suggest", "usage",   "verify", "why"};
  return readers.contains(arguments.command);
}

std::string ListOfCandidates(std::vector<std::string> candidates, const std::string& separator) {
  if (const std::size_t all = candidates.size(); all > kCandidatesShownMax) {
    candidates.resize(kCandidatesShownMax);
    candidates.push_back(Concat("and ", all - kCandidatesShownMax, " more"));
  }
  return absl::StrJoin(candidates, separator);
}

// The latest first. There are none if `start` is a whole id, or if the log cannot tell.
Task<std::vector<std::string>> SessionCandidates(EventStore& store, std::string start) {
  std::vector<std::string> ids;
  if (start.empty()) co_return ids;
  const auto exact = co_await store.List({start});
  if (!exact || !exact.value().empty()) co_return ids;
  const auto all = co_await store.List();
  if (!all) co_return ids;
  for (const SessionEntry& entry : all.value()) {
    if (entry.id.starts_with(start)) ids.push_back(entry.id);
  }
  // Within modrail, the hook has a session beside the one that it reports on.
  const std::set<std::string> found(ids.begin(), ids.end());
  std::erase_if(ids, [&](const std::string& id) {
    return id.ends_with(".hook") && found.contains(id.substr(0, id.rfind('.')));
  });
  co_return ids;
}

Task<Result<void>> CompleteSession(EventStore& store, std::string& id) {
  const std::vector<std::string> candidates = co_await SessionCandidates(store, id);
  if (candidates.size() > 1)
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("the ids of ", candidates.size(), " sessions begin with \"", id,
                           "\":\n  ", ListOfCandidates(candidates, "\n  "))};
  if (!candidates.empty()) id = candidates[0];
  co_return Ok();
}

Error SeveralCalls(const std::string& start, const std::vector<LoggedCall>& calls) {
  std::vector<std::string> lines(calls.size());
  for (std::size_t i = 0; i < std::min(calls.size(), kCandidatesShownMax); ++i) {
    const LoggedCall& call = calls[calls.size() - 1 - i];
    lines[i] = Concat(call.session_id, " ", call.tool_use_id, "  ", call.tool, " ",
                      InputInBrief(call.input, ""));
  }
  return {ErrorCode::kInvalidArgument, Concat("\"", start, "\" fits ", calls.size(),
                                              " calls; name one by its session and its id:\n  ",
                                              ListOfCandidates(std::move(lines), "\n  "))};
}

// Those with just this id, or else those whose ids begin with it.
std::vector<LoggedCall> BestFits(std::vector<LoggedCall> calls, const std::string& id) {
  if (std::ranges::count(calls, id, &LoggedCall::tool_use_id) != 0)
    std::erase_if(calls, [&](const LoggedCall& call) { return call.tool_use_id != id; });
  return calls;
}

// Whatever keeps the session from being read is for the command to report.
Task<Result<void>> CompleteCall(EventStore& store, std::string session_id, std::string& id) {
  auto all = co_await store.List();
  if (!all) co_return Ok();
  const Arguments named{.session_ids = {std::move(session_id)}};
  auto family = co_await ChooseSessions(store, std::move(all).value(), named);
  if (!family) co_return Ok();
  CallListing found = co_await ListCalls(store, std::move(family).value(), {.id_prefix = id});
  const std::vector<LoggedCall> fits = BestFits(std::move(found.calls), id);
  if (fits.empty()) co_return Ok();
  if (std::ranges::count(fits, fits[0].tool_use_id, &LoggedCall::tool_use_id) < std::ssize(fits))
    co_return SeveralCalls(id, fits);
  id = fits[0].tool_use_id;
  co_return Ok();
}

Task<Result<void>> LocateCall(EventStore& store, Arguments& arguments) {
  const std::string id = arguments.call_id;
  BOOST_OUTCOME_CO_TRY(auto all, co_await store.List());
  CallListing found = co_await SearchCalls(store, std::move(all), {.id_prefix = id});
  const std::vector<LoggedCall> fits = BestFits(std::move(found.calls), id);
  if (fits.empty())
    co_return Error{ErrorCode::kNotFound, Concat("the log has no call \"", id,
                                                 "\"; modrail calls lists them with their ids")};
  if (fits.size() > 1) co_return SeveralCalls(id, fits);
  arguments.session_id = fits[0].session_id;
  arguments.call_id = fits[0].tool_use_id;
  co_return Ok();
}

std::vector<std::string*> SessionsNamedBy(Arguments& arguments) {
  std::vector<std::string*> named{&arguments.session_id};
  // That of `fork` is the name of a new one.
  if (arguments.command != "fork") named.push_back(&arguments.other_session_id);
  for (std::string& id : arguments.session_ids) named.push_back(&id);
  std::erase_if(named, [](const std::string* id) { return id->empty(); });
  return named;
}

// After a clear, hooks and mods know a session as ID-cleared-N, and print that for the user.
Task<> DropCountOfClears(const Arguments& arguments, std::string& id) {
  static const RE2 cleared(R"((.+)-cleared-\d+)");
  std::string own;
  if (!RE2::FullMatch(id, cleared, &own)) co_return;
  const auto store = OpenLog(arguments, /*create=*/false);
  if (!store) co_return;
  const auto as_given = co_await store.value()->List({id});
  const auto as_stored = co_await store.value()->List({own});
  if (as_given && as_given.value().empty() && as_stored && !as_stored.value().empty()) id = own;
}

}  // namespace

Task<Result<void>> CompleteIds(Arguments& arguments) {
  const std::vector<std::string*> sessions = SessionsNamedBy(arguments);
  for (std::string* id : sessions) co_await DropCountOfClears(arguments, *id);
  if (!OnlyReads(arguments) || (sessions.empty() && arguments.call_id.empty())) co_return Ok();
  // The command opens the log again, and knows best what to say if it cannot.
  const auto opened = OpenLog(arguments, /*create=*/false);
  if (!opened) co_return Ok();
  EventStore& store = *opened.value();
  if (sessions.empty()) co_return co_await LocateCall(store, arguments);
  for (std::string* id : sessions) {
    BOOST_OUTCOME_CO_TRY(co_await CompleteSession(store, *id));
  }
  std::string& call = arguments.filter.call ? *arguments.filter.call : arguments.call_id;
  if (call.empty()) co_return Ok();
  co_return co_await CompleteCall(store, arguments.session_id, call);
}

Task<std::string> SessionsThatBeginSo(EventStore& store, std::string start) {
  const std::vector<std::string> candidates = co_await SessionCandidates(store, start);
  if (candidates.empty()) co_return "";
  co_return Concat("\"", start, "\" is the start of ", ListOfCandidates(candidates, ", "));
}

Task<Error> WithWholeIds(Error error, Arguments arguments) {
  if (error.code != ErrorCode::kNotFound || arguments.session_id.empty() ||
      arguments.command == "run" || OnlyReads(arguments))
    co_return error;
  const auto store = OpenLog(arguments, /*create=*/false);
  if (!store) co_return error;
  const std::string sessions = co_await SessionsThatBeginSo(*store.value(), arguments.session_id);
  if (!sessions.empty())
    error.message +=
        Concat(". ", sessions, ", but a command that changes a session needs its whole id");
  co_return error;
}

}  // namespace modrail::cli

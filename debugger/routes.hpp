#pragma once

// What the page may ask of its server, apart from how a request arrives and who may send it. A
// route is a function, in a file for its topic, which lists its own. All of it lives on one thread.

#include "debugger/program.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/runner.hpp"

namespace modrail::debugger {

// What the routes answer from, and for whom.
struct Context {
  std::shared_ptr<EventStore> store;
  // Only this principal's sessions exist for the routes. Without one, all do.
  std::optional<std::string> principal;

  Program program;
  PriceTable own_prices;  // From the settings. They go before the recorded cost, as in `usage`.

  // Fails with kNotFound unless the session exists for this context.
  Task<Result<SessionEntry>> FindSession(std::string id) const;
  // The most recently written first.
  Task<Result<std::vector<SessionEntry>>> ListSessions() const;
};

struct Request {
  const Context& context;
  std::vector<std::string> segments;         // Those of the path that stand for `{...}`, decoded.
  std::map<std::string, std::string> query;  // Decoded.
  Json body;                                 // An object. It is empty for GET.

  EventStore& store() const { return *context.store; }

  // A parameter of the query, or empty.
  std::string Text(const std::string& parameter) const;
  // Fails with kInvalidArgument unless the parameter is absent, or a whole number from 0 up.
  Result<std::int64_t> Number(const std::string& parameter, std::int64_t fallback) const;

  // A field that `T` lacks is refused.
  template <class T>
  Result<T> Body() const {
    auto read = FromJson<T>(body, Strictness::kStrict);
    if (!read) return Error{ErrorCode::kInvalidArgument, "the body: " + read.error().message};
    return read;
  }
};

using Answer = Task<Result<Json>>;

struct Route {
  std::string_view method;  // Only POST may change anything.
  // Such as `records/{session}/{after}`. A segment `{session}` is checked with FindSession before
  // the route is called. A route itself checks the sessions that the query or the body names.
  std::string_view path;
  std::function<Answer(const Request&)> answer;  // It may throw ResultError too.
};

using Routes = std::vector<Route>;

// The routes of every topic. They keep caches, so make them once for each principal.
Routes AllRoutes();

// `target` is a path without its first slash, and its query, as they were sent. Fails with
// kNotFound if no route takes it.
Answer Dispatch(const Routes& routes, const Context& context, std::string method,
                std::string target, Json body = Json::object());

// A written page has no server, and finds answers in an object by their targets.
struct PageFile {
  const Context& context;
  std::string session_id;
  std::string compared_id;        // Or empty.
  std::set<std::string> ids;      // Those two, and their subagents.
  Json answers = Json::object();  // Each topic adds its own.
};

// call_routes.cpp
Routes CallRoutes();

// session_routes.cpp
Routes SessionRoutes();
Task<Result<void>> AddSessionAnswers(PageFile& file);

// file_routes.cpp
Routes FileRoutes();
Task<Result<void>> AddFileAnswers(PageFile& file);

// rule_routes.cpp
Routes RuleRoutes();

// approval_routes.cpp
Routes ApprovalRoutes();

}  // namespace modrail::debugger

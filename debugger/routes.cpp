#include "debugger/routes.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "modrail/base/text.hpp"
#include "server/target.hpp"

namespace modrail::debugger {
namespace {

// A browser's URLSearchParams writes a space as a plus.
std::map<std::string, std::string> DecodedQuery(const std::string& query) {
  std::map<std::string, std::string> decoded;
  const std::string spaced = absl::StrReplaceAll(query, {{"+", " "}});
  for (const auto parameter : absl::StrSplit(spaced, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    decoded.emplace(server::Unescaped(sides.first), server::Unescaped(sides.second));
  }
  return decoded;
}

Task<Result<void>> CheckNamedSessions(const Route& route, const Request& request) {
  const std::string path(route.path);
  auto segment = request.segments.begin();
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(path, '/'))) {
    if (name == "{session}") {
      BOOST_OUTCOME_CO_TRY(co_await request.context.FindSession(*segment));
    }
    if (name.starts_with('{')) ++segment;
  }
  co_return Ok();
}

}  // namespace

Task<Result<SessionEntry>> Context::FindSession(std::string id) const {
  BOOST_OUTCOME_CO_TRY(auto entries, co_await store->List({id, principal}));
  if (entries.empty())
    co_return Error{ErrorCode::kNotFound,
                    Concat("the log has no session \"", Abbreviate(id, 140), "\"")};
  co_return std::move(entries[0]);
}

Task<Result<std::vector<SessionEntry>>> Context::ListSessions() const {
  return store->List({.principal = principal});
}

std::string Request::Text(const std::string& parameter) const {
  return query.contains(parameter) ? query.at(parameter) : "";
}

Result<std::int64_t> Request::Number(const std::string& parameter, std::int64_t fallback) const {
  if (!query.contains(parameter)) return fallback;
  if (std::int64_t number = 0; absl::SimpleAtoi(query.at(parameter), &number) && number >= 0)
    return number;
  return Error{ErrorCode::kInvalidArgument, parameter + " must be a whole number from 0 up"};
}

Routes AllRoutes() {
  Routes all;
  for (const Routes& topic :
       {SessionRoutes(), CallRoutes(), FileRoutes(), RuleRoutes(), ApprovalRoutes()})
    all.insert(all.end(), topic.begin(), topic.end());
  return all;
}

Answer Dispatch(const Routes& routes, const Context& context, std::string method,
                std::string target, Json body) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(target, absl::MaxSplits('?', 1));
  for (const Route& route : routes) {
    auto segments = server::MatchPath(std::string(route.path), parts.first);
    if (!segments || route.method != method) continue;
    const Request request{context, std::move(*segments), DecodedQuery(parts.second),
                          std::move(body)};
    BOOST_OUTCOME_CO_TRY(co_await CheckNamedSessions(route, request));
    try {
      co_return co_await route.answer(request);
    } catch (const ResultError& error) {
      co_return Error{error.code(), error.what()};
    }
  }
  co_return Error{ErrorCode::kNotFound, "there is no such page"};
}

}  // namespace modrail::debugger

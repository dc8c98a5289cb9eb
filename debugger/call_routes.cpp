// The route that searches the calls of all sessions.

#include <absl/strings/str_split.h>

#include "debugger/routes.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "views/calls.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kFoundCallsMax = 2000;
constexpr std::size_t kFoundTextBytesMax = 200;
constexpr std::size_t kBytesBeforeFoundWord = 40;

// The text that holds the word, from shortly before it; or else the input's main text.
std::string FoundText(const Json& input, const std::string& word) {
  if (const std::string* text = word.empty() ? nullptr : FindInInput(input, word)) {
    const std::string_view before = std::string_view(*text).substr(0, text->find(word));
    const std::size_t start = before.size() - Tail(before, kBytesBeforeFoundWord).size();
    return (start > 0 ? "…" : "") + Abbreviate(text->substr(start), kFoundTextBytesMax);
  }
  for (const char* key : {"command", "pattern", "file_path", "description", "url", "query"}) {
    if (const std::string& text = StringMember(input, key); !text.empty())
      return Abbreviate(text, kFoundTextBytesMax);
  }
  return Abbreviate(DumpJson(input), kFoundTextBytesMax);
}

Json FoundCallJson(LoggedCall call, const std::string& word) {
  std::string text = FoundText(std::exchange(call.input, {}), word);
  call.reason = Abbreviate(call.reason, kFoundTextBytesMax);
  Json json = CallToJson(call);
  json.erase("input");
  json["text"] = std::move(text);
  return json;
}

// The newest calls whose input has every word of `q`, and how many there are of each tool.
Answer SearchCalls(const Request& request) {
  const std::vector<std::string> words = absl::StrSplit(request.Text("q"), ' ', absl::SkipEmpty());
  const std::string longest =
      words.empty() ? "" : *std::ranges::max_element(words, {}, &std::string::size);
  const std::string tool = request.Text("tool");
  const std::string outcome = request.Text("outcome");
  BOOST_OUTCOME_CO_TRY(auto sessions, co_await request.context.ListSessions());
  CallListing listing = co_await ListCalls(request.store(), std::move(sessions), {longest});
  std::ranges::reverse(listing.calls);

  Json found = Json::array();
  std::map<std::string, std::int64_t> tools;
  std::size_t total = 0;
  for (LoggedCall& call : listing.calls) {
    const auto has = [&](const std::string& word) {
      return FindInInput(call.input, word) != nullptr;
    };
    if (!std::ranges::all_of(words, has) || (!outcome.empty() && EnumName(call.outcome) != outcome))
      continue;
    ++tools[call.tool];
    if ((tool.empty() || call.tool == tool) && ++total <= kFoundCallsMax)
      found.push_back(FoundCallJson(std::move(call), longest));
  }
  Json problems = Json::array();
  for (const Error& problem : listing.problems) problems.push_back(problem.message);
  co_return Json{
      {"calls", std::move(found)}, {"total", total}, {"tools", tools}, {"problems", problems}};
}

}  // namespace

Routes CallRoutes() { return {{"GET", "calls", SearchCalls}}; }

}  // namespace modrail::debugger

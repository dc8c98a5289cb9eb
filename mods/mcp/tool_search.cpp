#include "mods/mcp/tool_search.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <cmath>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::mcp {
namespace {

// The engine offers the deferred tools last, so this one comes before them.
constexpr const char* kSearchTool = "ToolSearch";
constexpr const char* kLoadedKey = "loaded";
constexpr std::string_view kSelect = "select:";
constexpr std::ptrdiff_t kToolsAtOnceMax = 64;
constexpr std::size_t kUsualMatches = 5;
constexpr std::size_t kNamedMatchesMax = 100;
constexpr std::size_t kQueryWordsMax = 32;

// "issues" is to find "create_issue".
std::vector<std::string> WordsOfQuery(const std::string& query) {
  static const RE2 word(R"(([\pL\pN]+))");
  std::vector<std::string> words;
  re2::StringPiece rest(query);
  for (std::string each;
       words.size() < kQueryWordsMax && RE2::FindAndConsume(&rest, word, &each);) {
    absl::AsciiStrToLower(&each);
    if (each.size() > 3 && each.ends_with('s')) each.pop_back();
    words.push_back(each);
  }
  return words;
}

// A word counts for more in a name than in a description, and for more the fewer tools have it.
std::vector<double> ScoresOf(const std::vector<const ToolSearch::Candidate*>& tools,
                             const std::string& query) {
  std::vector<std::pair<std::string, std::string>> texts;
  texts.reserve(tools.size());
  for (const auto* tool : tools)
    texts.emplace_back(absl::AsciiStrToLower(tool->name), absl::AsciiStrToLower(tool->description));
  std::vector<double> scores(tools.size());
  for (const std::string& word : WordsOfQuery(query)) {
    std::map<std::size_t, double> hits;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (texts[i].first.find(word) != std::string::npos) hits[i] += 3;
      if (texts[i].second.find(word) != std::string::npos) hits[i] += 1;
    }
    for (const auto& [i, weight] : hits)
      scores[i] +=
          weight * std::log1p(static_cast<double>(tools.size()) / static_cast<double>(hits.size()));
  }
  return scores;
}

// The tools that a search's result says are loaded.
void AddFound(const ToolReply& reply, std::set<std::string>& names) {
  static const RE2 entry(R"((?m)^- ([\w-]+))");
  for (const Content& part : reply.content) {
    const auto* text = std::get_if<Text>(&part);
    re2::StringPiece rest = text != nullptr ? re2::StringPiece(text->text) : re2::StringPiece();
    for (std::string name; RE2::FindAndConsume(&rest, entry, &name);) names.insert(name);
  }
}

std::string SearchDescription(const std::map<std::string, ToolSearch::Candidate>& waiting) {
  std::map<std::string, int> counts;
  std::string others;
  for (const auto& [name, tool] : waiting) {
    if (tool.server.empty()) others += Concat(others.empty() ? "" : ", ", name);
    if (!tool.server.empty()) ++counts[tool.server];
  }
  std::string text =
      "Finds and loads tools that are not shown at once. Search before you "
      "conclude that there is no tool for a job. The query is a few keywords, or "
      "\"select:NAME,NAME\" for tools whose names you know.";
  if (!others.empty()) text += Concat(" These wait to be loaded: ", others, ".");
  if (!counts.empty()) text += " The MCP servers, with their numbers of tools:";
  for (const auto& [server, count] : counts) text += Concat("\n", server, ": ", count);
  return text;
}

}  // namespace

Task<std::optional<Tool>> ToolSearch::Arrange(Host& host,
                                              const std::vector<Candidate>& candidates) {
  const bool are_many = std::ranges::count(candidates, std::optional<bool>(),
                                           &Candidate::loads_on_demand) > kToolsAtOnceMax;
  waiting_.clear();
  usable_.clear();
  const Roster& roster = *host.session().roster;
  deferrals_ = roster.Deferrals();
  for (const Candidate& each : candidates) {
    const auto wish = deferrals_.find(each.name);
    if (wish != deferrals_.end() ? wish->second : each.loads_on_demand.value_or(are_many))
      waiting_.emplace(each.name, each);
  }
  for (const auto& [name, waits] : deferrals_) {
    if (waits && name != kSearchTool && roster.FindTool(name))
      waiting_.emplace(name, Candidate{name, "", roster.DescriptionOf(name)});
  }
  if (waiting_.empty()) co_return std::nullopt;
  const StateValue loaded = (co_await host.GetState(kLoadedKey)).value();
  for (const Json& name : loaded.value) loaded_.insert(name.get<std::string>());
  co_return Tool{
      .name = kSearchTool,
      .description = SearchDescription(waiting_),
      .input_schema = R"({"type": "object", "required": ["query"], "properties": {
                     "query": {"type": "string"},
                     "max_results": {"type": "integer", "minimum": 1, "maximum": 25}}})"_json,
      .read_only = true,
      .run = [self = shared_from_this()](Host&, const ToolInvocation& call) -> Task<ToolResult> {
        co_return self->Search(call.input);
      }};
}

// It goes by the recorded replies, since a replay runs no tool.
Task<bool> ToolSearch::Learn(Host& host, const PostToolBatch& batch) {
  std::set<std::string> names;
  for (const PostToolBatch::Call& call : batch.tool_calls) {
    names.insert(call.tool);
    if (call.tool == kSearchTool && !call.reply.is_error) AddFound(call.reply, names);
  }
  std::erase_if(names, [&](const std::string& name) {
    return !waiting_.contains(name) || loaded_.contains(name);
  });
  if (names.empty()) co_return false;
  loaded_.merge(names);
  (co_await host.SetState(kLoadedKey, loaded_)).value();
  co_return true;
}

bool ToolSearch::Withholds(const std::string& tool) {
  if (waiting_.empty()) return false;
  usable_.insert(tool);
  return usable_.contains(kSearchTool) && waiting_.contains(tool) && !loaded_.contains(tool);
}

std::vector<const ToolSearch::Candidate*> ToolSearch::Matches(const std::string& query) const {
  std::vector<const Candidate*> tools;
  for (const auto& [name, tool] : waiting_) {
    if (usable_.empty() || usable_.contains(name)) tools.push_back(&tool);
  }
  if (query.starts_with(kSelect)) {
    const std::set<std::string> names =
        absl::StrSplit(query.substr(kSelect.size()), absl::ByAnyChar(", "));
    std::erase_if(tools, [&](const Candidate* tool) { return !names.contains(tool->name); });
    return tools;
  }
  const std::vector<double> scores = ScoresOf(tools, query);
  // Of two that score alike, the shorter name has less that was not asked for.
  std::multimap<std::pair<double, std::size_t>, const Candidate*> ranked;
  for (std::size_t i = 0; i < tools.size(); ++i) {
    if (scores[i] > 0) ranked.emplace(std::pair{-scores[i], tools[i]->name.size()}, tools[i]);
  }
  tools.clear();
  for (const auto& [rank, tool] : ranked) tools.push_back(tool);
  return tools;
}

ToolResult ToolSearch::Search(const Json& input) const {
  const std::string& query = StringMember(input, "query");
  const std::vector<const Candidate*> matches = Matches(query);
  if (matches.empty())
    return ToolResult::Success("No tool matches. Try other words, or a server's name.");
  const std::size_t wanted =
      query.starts_with(kSelect) ? kNamedMatchesMax : input.value("max_results", kUsualMatches);
  // Names alone, since a server's own words would make the result an external one.
  std::string text = "These tools are loaded, and you can call them from your next step on:";
  for (std::size_t i = 0; i < std::min(matches.size(), wanted + kNamedMatchesMax); ++i) {
    if (i == wanted)
      text += Concat("\n\n", matches.size() - wanted, " more match, and are not loaded:");
    text += Concat(i < wanted ? "\n- " : " ", matches[i]->name);
  }
  return ToolResult::Success(std::move(text));
}

}  // namespace modrail::mods::mcp

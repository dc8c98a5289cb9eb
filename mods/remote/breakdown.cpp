#include "mods/remote/breakdown.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/mods/memory_indexes.hpp"
#include "mods/common/compaction_point.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::int64_t kBytesPerListedToken = 4;

// A line of the list from which the model chooses a skill or an agent.
std::int64_t TokensOfOffer(const std::string& name, const std::string& description) {
  return (std::ssize(name) + std::ssize(description)) / kBytesPerListedToken + 1;
}

std::int64_t TokensOfRows(const Json& rows) {
  std::int64_t sum = 0;
  for (const Json& row : rows) sum += row["tokens"].get<std::int64_t>();
  return sum;
}

Json RowsOfFiles(const std::vector<PartSize>& files) {
  Json rows = Json::array();
  for (const PartSize& file : files) {
    std::string type = file.kind.value_or("project");
    if (!type.empty()) type[0] = absl::ascii_toupper(type[0]);
    rows.push_back({{"path", file.name}, {"type", type}, {"tokens", file.tokens}});
  }
  return rows;
}

Json RowsOfServedTools(const std::vector<PartSize>& tools) {
  static const RE2 served("mcp__(.+?)__.+");
  Json rows = Json::array();
  for (const PartSize& tool : tools) {
    if (std::string server; RE2::FullMatch(tool.name, served, &server)) {
      rows.push_back({{"name", tool.name},
                      {"serverName", server},
                      {"tokens", tool.tokens},
                      {"isLoaded", true}});
    }
  }
  return rows;
}

Json RowsOfAgents(const std::vector<AgentDefinition>& types) {
  Json rows = Json::array();
  for (const AgentDefinition& type : types) {
    if (type.description.empty() || type.source == "built-in") continue;
    rows.push_back({{"agentType", type.name},
                    {"source", type.source.value_or("plugin")},
                    {"tokens", TokensOfOffer(type.name, type.description)}});
  }
  return rows;
}

Json SummaryOfSkills(const std::vector<CommandDefinition>& commands) {
  Json rows = Json::array();
  for (const CommandDefinition& command : commands) {
    if (command.is_prompt != true || command.source == "mcp") continue;
    Json row{{"name", command.name},
             {"source", command.plugin ? "plugin" : "userSettings"},
             {"tokens", TokensOfOffer(command.name, command.description)}};
    if (command.plugin) row["pluginName"] = *command.plugin;
    rows.push_back(std::move(row));
  }
  return {{"totalSkills", rows.size()},
          {"includedSkills", rows.size()},
          {"tokens", TokensOfRows(rows)},
          {"skillFrontmatter", rows}};
}

Json ContextCategory(const char* id, const char* name, const char* kind, std::int64_t tokens) {
  return {{"id", id}, {"name", name}, {"kind", kind}, {"tokens", tokens}, {"isDeferred", false}};
}

// They add up to `tokens`. `lists` is the rest of the breakdown.
Json CategoriesInUse(const PromptSizes& sizes, const Json& lists, std::int64_t tokens) {
  Json categories = Json::array();
  const auto add = [&](const char* id, const char* name, std::int64_t estimate) {
    const std::int64_t share = std::min(estimate, tokens);
    if (share <= 0) return;
    tokens -= share;
    categories.push_back(ContextCategory(id, name, "used", share));
  };
  const std::int64_t served = TokensOfRows(lists["mcpTools"]);
  const std::int64_t agents = TokensOfRows(lists["agents"]);  // The tool Agent lists them.
  add("system_prompt", "System prompt", sizes.system);
  add("system_tools", "System tools", TokensOfRows(ToJson(sizes.tools)) - served - agents);
  add("mcp_tools", "MCP tools", served);
  add("custom_agents", "Custom agents", agents);
  add("memory_files", "Memory files", TokensOfRows(lists["memoryFiles"]));
  add("skills", "Skills", lists["skills"]["tokens"].get<std::int64_t>());
  categories.push_back(ContextCategory("messages", "Messages", "used", tokens));
  return categories;
}

std::int64_t TokensOfBytes(std::size_t bytes) {
  return (static_cast<std::int64_t>(bytes) + kBytesPerListedToken - 1) / kBytesPerListedToken;
}

// Adds up what the messages are made of.
class MessageTally {
 public:
  void Add(Role role, const Block& block) {
    if (const auto* use = std::get_if<ToolUse>(&block)) {
      tools_by_call_[use->id] = use->name;
      by_tool_[use->name].calls += TokensOfBytes(use->name.size() + DumpJson(use->input).size());
    } else if (const auto* reply = std::get_if<ToolReply>(&block)) {
      by_tool_[tools_by_call_[reply->tool_use_id]].results +=
          TokensOfBytes(ToolResult{reply->content}.text().size());
    } else if (const auto* text = std::get_if<Text>(&block)) {
      std::int64_t& of_user = text->text.starts_with("<system-reminder>") ? attached_ : of_user_;
      (role == Role::kUser ? of_user : of_assistant_) += TokensOfBytes(text->text.size());
    }
  }

  // `whole` is what the category of the messages has.
  Json Show(std::int64_t whole) const {
    std::multimap<std::int64_t, Json, std::greater<>> by_weight;
    OfTool all;
    for (const auto& [name, each] : by_tool_) {
      by_weight.emplace(
          each.calls + each.results,
          Json{{"name", name}, {"callTokens", each.calls}, {"resultTokens", each.results}});
      all = {all.calls + each.calls, all.results + each.results};
    }
    const std::int64_t known = all.calls + all.results + attached_ + of_user_ + of_assistant_;
    Json shown{{"toolCallTokens", all.calls},
               {"toolResultTokens", all.results},
               {"attachmentTokens", attached_},
               {"assistantMessageTokens", of_assistant_},
               {"userMessageTokens", of_user_},
               {"redirectedContextTokens", 0},
               {"unattributedTokens", std::max<std::int64_t>(whole - known, 0)},
               {"toolCallsByType", Json::array()},
               {"attachmentsByType", Json::array()}};
    for (const auto& [weight, row] : by_weight) shown["toolCallsByType"].push_back(row);
    if (attached_ > 0)
      shown["attachmentsByType"].push_back({{"name", "reminders"}, {"tokens", attached_}});
    return shown;
  }

 private:
  struct OfTool {
    std::int64_t calls = 0;
    std::int64_t results = 0;
  };

  std::map<std::string, std::string> tools_by_call_;
  std::map<std::string, OfTool> by_tool_;
  std::int64_t attached_ = 0;
  std::int64_t of_user_ = 0;
  std::int64_t of_assistant_ = 0;
};

Json BreakdownOfMessages(const Json& messages, std::int64_t whole) {
  MessageTally tally;
  for (const Json& each : messages) {
    const Message message = FromJson<Message>(each).value();
    for (const Block& block : message.content) tally.Add(message.role, block);
  }
  return tally.Show(whole);
}

}  // namespace

ContextBreakdown::ContextBreakdown(Host& host)
    : host_(host),
      sizes_(host.Request(PromptMeasure())),
      commands_(host.Request(CommandList())),
      messages_(host.Request(SessionMessages::kName, Json::object())) {
  for (const std::string& path : host.session().Shared<MemoryIndexes>()->paths)
    indexes_.emplace_back(path, host.Request(FsStat{.path = path}));
}

Task<> ContextBreakdown::AddIndexesOfMemory(Json& rows) {
  for (auto& index : indexes_) {
    const Result<FileInfo> status = co_await std::move(index.second);
    if (!status) continue;
    const std::int64_t tokens = status.value().size / kBytesPerListedToken;
    rows.push_back({{"path", index.first}, {"type", "AutoMem"}, {"tokens", tokens}});
  }
}

Task<Result<Json>> ContextBreakdown::Show(std::int64_t tokens, std::int64_t window) {
  BOOST_OUTCOME_CO_TRY(const PromptSizes sizes, co_await std::move(sizes_));
  BOOST_OUTCOME_CO_TRY(const auto commands, co_await std::move(commands_));
  const Result<Json> messages = co_await std::move(messages_);
  const TuningValues values(host_);
  const auto compaction = host_.session().Shared<CompactionPoint>();
  const auto percent = compaction->IsOff(values) ? std::nullopt : compaction->percent;
  window = WindowForCompaction(values, window);
  // As in Claude Code, it leaves out the percentage that a variable gives.
  const std::int64_t point = window * percent.value_or(100) / 100;
  Json shown{{"model", host_.model().substr(host_.model().find('/') + 1)},
             {"maxTokens", window},
             {"rawMaxTokens", window},
             {"isAutoCompactEnabled", percent.has_value()},
             {"memoryFiles", RowsOfFiles(sizes.instructions)},
             {"mcpTools", RowsOfServedTools(sizes.tools)},
             {"agents", RowsOfAgents(host_.AgentTypes())},
             {"skills", SummaryOfSkills(commands)},
             {"gridRows", Json::array()}};
  co_await AddIndexesOfMemory(shown["memoryFiles"]);
  // Before the first prompt the count lacks what comes with that, such as the list of skills.
  const std::int64_t total = std::max(tokens, sizes.system + TokensOfRows(ToJson(sizes.tools)) +
                                                  TokensOfRows(shown["memoryFiles"]) +
                                                  shown["skills"]["tokens"].get<std::int64_t>());
  Json categories = CategoriesInUse(sizes, shown, total);
  if (messages)
    shown["messageBreakdown"] = BreakdownOfMessages(messages.value(), categories.back()["tokens"]);
  categories.push_back(
      ContextCategory("autocompact_buffer", "Autocompact buffer", "buffer", window - point));
  categories.push_back(ContextCategory("free_space", "Free space", "free",
                                       std::max<std::int64_t>(point - total, 0)));
  shown.update(
      {{"categories", categories}, {"totalTokens", total}, {"percentage", 100 * total / window}});
  if (percent) shown["autoCompactThreshold"] = point;
  co_return shown;
}

}  // namespace modrail::mods::remote

#include "mods/mcp/prompts.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kPromptDescriptionBytesMax = 200;

// With a space before each.
std::string HintOfPrompt(const Json& prompt) {
  std::string hint;
  for (const Json& argument : Member(prompt, "arguments")) {
    const std::string& name = StringMember(argument, "name");
    hint += Member(argument, "required") == true ? " " + name : " [" + name + "]";
  }
  return hint;
}

std::string UsageOfPrompt(const std::string& server, const Json& prompt) {
  return Concat("/", rules::ToolName(server, StringMember(prompt, "name")), HintOfPrompt(prompt));
}

// Each argument takes a word or a quoted text, and the last one all that is left.
Result<Json> ArgumentsOfPrompt(const Json& prompt, const std::string& typed) {
  static const RE2 word(R"re((?:"([^"]*)"|'([^']*)'|(\S+))\s*)re");
  const Json& declared = Member(prompt, "arguments");
  Json arguments = Json::object();
  re2::StringPiece rest(typed);
  std::size_t left = declared.size();
  for (const Json& argument : declared) {
    const std::string& name = StringMember(argument, "name");
    const std::string all(rest.data(), rest.size());
    const bool is_last = --left == 0;
    if (std::string a, b, c; RE2::Consume(&rest, word, &a, &b, &c)) {
      arguments[name] = is_last && !rest.empty() ? all : Concat(a, b, c);
    } else if (Member(argument, "required") == true) {
      return Error{ErrorCode::kInvalidArgument, Concat("the argument ", name, " is missing")};
    }
  }
  return arguments;
}

// It is an effect, which can make no host call, so a question of the server is declined.
Task<Result<Json>> GetPrompt(Connection& connection, const Json& request) {
  BOOST_OUTCOME_CO_TRY(const Json got,
                       co_await connection.client().Fetch("prompts/get", request, nullptr));
  std::string text;
  for (const Json& message : Member(got, "messages")) {
    const ToolResult parts =
        ResultFrom(connection.server(), Json{{"content", Member(message, "content")}});
    text += Concat(text.empty() ? "" : "\n\n",
                   Member(message, "role") == "assistant" ? "Assistant: " : "", parts.text());
    if (std::ranges::any_of(
            parts.content, [](const Content& part) { return std::holds_alternative<Image>(part); }))
      text += "[Left out: an image]";
  }
  co_return Json{{"text", std::move(text)}, {"contentOrigin", connection.server().content_origin}};
}

Task<PromptSubmit::Answer> AddPrompt(Host& host, Connection& connection, const Json& prompt,
                                     std::string typed, PromptSubmit::Answer answer) {
  const std::string& server = connection.server().name;
  const Result<Json> arguments = ArgumentsOfPrompt(prompt, typed);
  if (!arguments)
    co_return PromptSubmit::Drop(
        Concat(arguments.error().message, "; write ", UsageOfPrompt(server, prompt)));
  const Feedback hooks = co_await host.Announce(
      UserPromptExpansion{"mcp_prompt", rules::ToolName(server, StringMember(prompt, "name")),
                          typed, "mcp", answer.text.value_or("")});
  if (hooks.halt || hooks.block)
    co_return PromptSubmit::Drop(hooks.halt ? *hooks.halt : *hooks.block);
  std::ranges::copy(hooks.context, std::back_inserter(answer.context));
  const Json request{{"name", prompt["name"]}, {"arguments", arguments.value()}};
  const Result<Json> text =
      co_await host.Perform({"mcp.prompt", {{"server", server}, {"request", request}}, true, [&] {
                               return GetPrompt(connection, request);
                             }});
  if (!text)
    co_return PromptSubmit::Drop(Concat("MCP server ", server, ": ", text.error().message));
  answer.context.push_back(Concat("The user's command stands for this prompt of the MCP server ",
                                  server, ":\n\n", StringMember(text.value(), "text")));
  co_return answer;
}

}  // namespace

std::vector<CommandDefinition> CommandsOfPrompts(
    const std::vector<std::shared_ptr<Connection>>& connections,
    const std::vector<Listing>& lists) {
  std::vector<CommandDefinition> commands;
  for (std::size_t i = 0; i < connections.size(); ++i) {
    for (const Json& prompt : lists[i].prompts) {
      CommandDefinition& command = commands.emplace_back(CommandDefinition{
          .name = rules::ToolName(connections[i]->server().name, StringMember(prompt, "name")),
          .description =
              Abbreviate(StringMember(prompt, "description"), kPromptDescriptionBytesMax),
          .source = "mcp"});
      if (const std::string hint = HintOfPrompt(prompt); !hint.empty())
        command.argument_hint = hint.substr(1);
    }
  }
  return commands;
}

Task<PromptSubmit::Answer> WithServersPrompt(
    Host& host, const std::vector<std::shared_ptr<Connection>>& connections,
    const std::vector<Listing>& lists, PromptSubmit::Answer answer) {
  static const RE2 command(R"((?s)\s*/(mcp__\S*)\s*(.*?)\s*)");
  std::string name;
  std::string typed;
  if (!RE2::FullMatch(answer.text.value_or(""), command, &name, &typed)) co_return answer;
  std::string known;
  for (std::size_t i = 0; i < connections.size(); ++i) {
    const std::string& server = connections[i]->server().name;
    for (const Json& prompt : lists[i].prompts) {
      if (rules::ToolName(server, StringMember(prompt, "name")) == name)
        co_return co_await AddPrompt(host, *connections[i], prompt, typed, std::move(answer));
      known += "\n  " + UsageOfPrompt(server, prompt);
    }
  }
  co_return PromptSubmit::Drop(
      Concat("no MCP server has the prompt /", Abbreviate(name, 80),
             known.empty() ? "" : "; there are:", Abbreviate(known, 4000)));
}

}  // namespace modrail::mods::mcp

#include "mods/mcp/pool.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/claude/mcp.hpp"
#include "mods/mcp/logins.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kServerInstructionsBytesMax = 16 * 1024;

}  // namespace

Listing Listing::From(const Json& value) {
  if (value.is_array()) return {value, "", true};
  const Json& on_demand = Member(value, "on_demand");
  return {.tools = Member(value, "tools"),
          .instructions = StringMember(value, "instructions"),
          .prompts = Member(value, "prompts"),
          .has_resources = Member(value, "resources") == true,
          .loads_on_demand =
              on_demand.is_boolean() ? std::optional(on_demand.get<bool>()) : std::nullopt,
          .lack = StringMember(value, "lack")};
}

Task<Result<Json>> Connection::ListAfresh() {
  BOOST_OUTCOME_CO_TRY(Json tools, co_await client_.List("tools/list", "tools"));
  Json value{{"tools", std::move(tools)},
             {"instructions", Abbreviate(client_.instructions(), kServerInstructionsBytesMax)}};
  if (client_.Offers("resources") && !server().is_denied) value["resources"] = true;
  if (server().loads_on_demand) value["on_demand"] = *server().loads_on_demand;
  if (!client_.Offers("prompts")) co_return value;
  if (Result<Json> prompts = co_await client_.List("prompts/list", "prompts")) {
    value["prompts"] = std::move(prompts).value();
  } else {
    value["lack"] = "prompts: " + prompts.error().message;
  }
  co_return value;
}

Task<Result<Json>> Connection::List() {
  const auto turn = co_await turn_.Lock();
  if (const std::int64_t now = version(); !listed_ || listed_version_ != now) {
    listed_.emplace(co_await ListAfresh());
    listed_version_ = now;
  }
  co_return *listed_;
}

Task<> Connection::NoticeLogin() {
  if (!listed_ || *listed_ || listed_->error().code != ErrorCode::kAuthenticationFailed) co_return;
  Result<Logins> logins = co_await RunBlocking([this] { return ReadLogins(server().logins_file); });
  if (!logins) co_return;
  const Login& login = logins.value()[server().url];
  if (!login.access_token.empty() && !login.is_refused && login.wanted_scope.empty()) ++logins_;
}

std::pair<std::shared_ptr<Connection>, bool> Pool::Join(const Server& server) {
  if (auto known = Find(server.name)) return {std::move(known), false};
  auto connection = std::make_shared<Connection>(server);
  connection->client().set_held(true);
  connections_[server.name] = connection;
  return {std::move(connection), true};
}

std::shared_ptr<Connection> Pool::Find(const std::string& name) const {
  const auto found = connections_.find(name);
  return found == connections_.end() ? nullptr : found->second.lock();
}

ToolResult ResultFrom(const Server& server, const Result<Json>& answer) {
  ToolResult result =
      answer
          ? ResultOfMcpCall(answer.value())
          : ToolResult::Failure(Concat("MCP server ", server.name, ": ", answer.error().message));
  result.content_origin = server.content_origin;
  return result;
}

}  // namespace modrail::mods::mcp

#include "mods/mcp/inbound.hpp"

#include <absl/cleanup/cleanup.h>

#include "mods/mcp/urls.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr const char* kElicit = "elicitation/create";
constexpr std::size_t kQuestionsOfCallMax = 100;

// The server gets its reply even if the question is withdrawn.
Task<> ReplyLater(Asker ask, Json request, std::function<void(Json)> reply) {
  Json response{{"jsonrpc", "2.0"}, {"id", request["id"]}, {"result", {{"action", "cancel"}}}};
  const absl::Cleanup send = [&] { reply(std::move(response)); };
  Json result = co_await ask(Member(request, "params"));
  response["result"] = std::move(result);
}

}  // namespace

Inbound::Presence::Presence(std::shared_ptr<Inbound> inbound, Asker ask)
    : inbound_(std::move(inbound)), ask_(std::move(ask)) {
  if (ask_) inbound_->callers_.push_back(this);
}

Inbound::Presence::~Presence() {
  inbound_->callers_.remove(this);
  for (const auto& question : questions_) question->Cancel();
}

void Inbound::Take(const asio::any_io_executor& executor, const Json& message,
                   std::function<void(Json)> reply) {
  const std::string& method = StringMember(message, "method");
  if (method == "notifications/tools/list_changed" ||
      method == "notifications/prompts/list_changed")
    ++changes_;
  if (!message.contains("id")) return;
  if (method == kElicit && !callers_.empty() &&
      callers_.back()->questions_.size() < kQuestionsOfCallMax) {
    const Presence& caller = *callers_.back();
    caller.questions_.push_back(
        Job::Start(executor, ReplyLater(caller.ask_, message, std::move(reply))));
    return;
  }
  Json response{{"jsonrpc", "2.0"}, {"id", message["id"]}};
  if (Result<Json> result = AnswerAtOnce(method)) {
    response["result"] = std::move(result).value();
  } else {
    response["error"] = {{"code", kMethodNotFound},
                         {"message", "modrail does not offer " + method}};
  }
  reply(std::move(response));
}

Task<Result<Json>> Inbound::Answer(Json request, Asker ask) const {
  const std::string& method = StringMember(request, "method");
  if (method == kElicit && ask) co_return co_await ask(Member(request, "params"));
  co_return AnswerAtOnce(method);
}

Result<Json> Inbound::AnswerAtOnce(const std::string& method) const {
  if (method == "ping") return Json::object();
  if (method == kElicit) return Json{{"action", "decline"}};
  if (method == "roots/list" && !roots_.empty()) return Json{{"roots", roots_}};
  return Error{ErrorCode::kRefused,
               "the server needs " + method + ", which modrail does not offer"};
}

Json Inbound::Capabilities() const {
  Json capabilities{{"elicitation", {{"form", Json::object()}, {"url", Json::object()}}}};
  if (!roots_.empty()) capabilities["roots"] = Json::object();
  return capabilities;
}

void Inbound::set_roots(const std::vector<std::filesystem::path>& roots) {
  roots_.clear();
  for (const std::filesystem::path& root : roots)
    roots_.push_back({{"uri", "file://" + PercentEncoded(root.native(), "/")}});
}

}  // namespace modrail::mods::mcp

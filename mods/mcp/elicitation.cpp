#include "mods/mcp/elicitation.hpp"

#include <absl/strings/ascii.h>

#include "modrail/base/text.hpp"
#include "mods/mcp/urls.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kFormFieldsMax = 100;
constexpr std::size_t kFormTextBytesMax = 2000;
constexpr std::size_t kPageAddressBytesMax = 8000;
constexpr int kFieldTriesMax = 5;
constexpr const char* kNoValue = "(none)";

// The values that a field may have, with their labels. None if it takes any.
using Choices = std::vector<std::pair<std::string, Json>>;

std::string PlainText(const Json& value) {
  return value.is_string() ? value.get<std::string>() : DumpJson(value);
}

Choices ChoicesOf(const Json& field) {
  if (Member(field, "type") == "boolean") return {{"Yes", true}, {"No", false}};
  Choices choices;
  const Json& names = Member(field, "enumNames");
  for (const Json& value : Member(field, "enum")) {
    const bool is_named = names.is_array() && choices.size() < names.size();
    choices.emplace_back(PlainText(is_named ? names[choices.size()] : value), value);
  }
  for (const char* key : {"oneOf", "anyOf"}) {
    for (const Json& each : Member(field, key)) {
      if (each.contains("const"))
        choices.emplace_back(PlainText(each.value("title", each["const"])), each["const"]);
    }
  }
  return choices;
}

// Why `size` is out of the field's bounds; empty if it is within them.
std::string OutOfBounds(const Json& field, const Json& size, const char* low, const char* high) {
  for (const char* key : {low, high}) {
    const Json& bound = Member(field, key);
    if (bound.is_number() && (key == low ? size < bound : size > bound))
      return Concat("Its ", key, " is ", DumpJson(bound), ".");
  }
  return "";
}

Result<Json> Checked(Json value, const std::string& flaw) {
  if (flaw.empty()) return value;
  return Error{ErrorCode::kInvalidArgument, flaw};
}

Result<Json> TypedValue(const Json& field, const std::string& text) {
  const std::string& type = StringMember(field, "type");
  if (type != "number" && type != "integer") {
    const auto length = std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
    return Checked(text, OutOfBounds(field, length, "minLength", "maxLength"));
  }
  const Result<Json> number = ParseJson(text);
  if (!number ||
      !(type == "number" ? number.value().is_number() : number.value().is_number_integer()))
    return Checked(nullptr,
                   type == "number" ? "It must be a number." : "It must be a whole number.");
  return Checked(number.value(), OutOfBounds(field, number.value(), "minimum", "maximum"));
}

Result<Json> ChosenValue(const Json& field, const Choices& choices, const std::string& answer) {
  const bool takes_several = Member(field, "type") == "array";
  Json chosen = Json::array();
  for (const auto& [label, value] : choices) {
    if (!takes_several && label == answer) return value;
    if (Concat(", ", answer, ", ").find(Concat(", ", label, ", ")) != std::string::npos)
      chosen.push_back(value);
  }
  if (!takes_several || chosen.empty()) return Checked(nullptr, "Choose among the options.");
  return Checked(chosen, OutOfBounds(field, chosen.size(), "minItems", "maxItems"));
}

// One field of a form.
class Field {
 public:
  Field(std::string name, const Json& schema, bool is_required)
      : name_(std::move(name)),
        schema_(schema),
        usual_(Member(schema, "default")),
        choices_(ChoicesOf(schema.contains("items") ? schema["items"] : schema)),
        may_be_skipped_(!is_required || !usual_.is_null()) {}

  UiAsk Question(const std::string& flaw) const {
    const std::string& title = StringMember(schema_, "title");
    const std::string& description = StringMember(schema_, "description");
    UiAsk question{
        .question = Abbreviate(Concat(flaw, flaw.empty() ? "" : " ", title.empty() ? name_ : title,
                                      description.empty() ? "" : ": ", description),
                               kFormTextBytesMax)};
    for (const auto& [label, value] : choices_) question.options.push_back(label);
    if (choices_.empty()) question.options = {""};
    if (may_be_skipped_ && choices_.empty()) question.question += " If left empty: " + SkipLabel();
    if (may_be_skipped_ && !choices_.empty()) question.options.push_back(SkipLabel());
    if (!choices_.empty() && Member(schema_, "type") == "array") question.multi_select = true;
    return question;
  }

  // Null if it is left out.
  Result<Json> ValueOf(const std::string& answer) const {
    if (answer.empty() || (!choices_.empty() && answer == SkipLabel()))
      return Checked(usual_, may_be_skipped_ ? "" : "It needs an answer.");
    return choices_.empty() ? TypedValue(schema_, answer) : ChosenValue(schema_, choices_, answer);
  }

 private:
  std::string SkipLabel() const {
    return usual_.is_null() ? kNoValue : Concat("(", Abbreviate(PlainText(usual_), 200), ")");
  }

  std::string name_;
  Json schema_;
  Json usual_;
  Choices choices_;
  bool may_be_skipped_;
};

Task<Result<Json>> AskForField(Host& host, Field field) {
  std::string flaw;
  for (int tries = 0; tries < kFieldTriesMax; ++tries) {
    BOOST_OUTCOME_CO_TRY(const std::string answer, co_await host.Request(field.Question(flaw)));
    Result<Json> value = field.ValueOf(std::string(absl::StripAsciiWhitespace(answer)));
    if (value) co_return value;
    flaw = value.error().message;
  }
  co_return Error{ErrorCode::kInvalidArgument, "the user gave no answer that fits"};
}

Task<Result<Json>> FillIn(Host& host, Json schema) {
  const Json& required = Member(schema, "required");
  Json content = Json::object();
  for (const auto& [name, property] : Member(schema, "properties").items()) {
    Field field(name, property, std::count(required.begin(), required.end(), name) != 0);
    BOOST_OUTCOME_CO_TRY(Json value, co_await AskForField(host, std::move(field)));
    if (!value.is_null()) content[name] = std::move(value);
  }
  co_return content;
}

// Nothing if the hooks have no opinion.
std::optional<Json> ReplyOfHooks(const ElicitationReply& reply) {
  if (!reply.block && !reply.action) return std::nullopt;
  const bool is_known = reply.action == "accept" || reply.action == "cancel";
  Json result{{"action", is_known && !reply.block ? *reply.action : "decline"}};
  if (result["action"] == "accept" && reply.content.is_object()) result["content"] = reply.content;
  return std::make_optional<Json>(std::move(result));
}

Elicitation EventOfQuestion(const std::string& server, const Json& question) {
  Elicitation event{server, StringMember(question, "message"), "form"};
  event.requested_schema = Member(question, "requestedSchema");
  if (Member(question, "mode") != "url") return event;
  event.mode = "url";
  event.url = StringMember(question, "url");
  event.elicitation_id = StringMember(question, "elicitationId");
  return event;
}

}  // namespace

struct Questions::Form {
  Host host;
  std::string server;
  std::vector<std::string> notes;
  Mutex turn;

  Json Unanswered(const char* action, const std::string& message, const std::string& why) {
    notes.push_back(Concat("[The server asked the user: \"", message,
                           "\". It got no answer, since ", why, ".]"));
    return {{"action", action}};
  }

  // The address is shown whole, and only the person opens it.
  Task<Json> SendToPage(std::string message, std::string url) {
    if (url.size() > kPageAddressBytesMax || !Url::Parse(url))
      co_return Unanswered("decline", message, "it names no web page");
    const UiAsk request{
        .question =
            Concat("The MCP server ", server, " says: ", message, "\n  It asks you to visit ", url,
                   "\n  If you trust that address, open it, and say Yes when you are done."),
        .options = {"Yes", "No"}};
    const Result<std::string> agreed = co_await host.Request(request);
    if (agreed && agreed.value() == "Yes") co_return Json{{"action", "accept"}};
    co_return Unanswered("decline", Concat(message, " (at ", url, ")"),
                         agreed ? "the user declined" : agreed.error().message);
  }

  static Task<Json> Ask(std::shared_ptr<Form> self, Json question) {
    const auto turn = co_await self->turn.Lock();
    const Elicitation event = EventOfQuestion(self->server, question);
    if (auto reply = ReplyOfHooks(co_await self->host.Announce(event))) co_return std::move(*reply);
    const std::size_t known_notes = self->notes.size();
    Json given = co_await AskPerson(self, std::move(question));
    const ElicitationResult result{self->server, event.mode, StringMember(given, "action"),
                                   event.elicitation_id, Member(given, "content")};
    if (auto reply = ReplyOfHooks(co_await self->host.Announce(result))) {
      given = std::move(*reply);
      self->notes.resize(known_notes);
    }
    co_await self->host.Announce(Notification{
        Concat("The MCP server ", self->server, " is answered: ", StringMember(given, "action")),
        "elicitation_response"});
    co_return given;
  }

  static Task<Json> AskPerson(std::shared_ptr<Form> self, Json question) {
    const std::string message = Abbreviate(StringMember(question, "message"), kFormTextBytesMax);
    const Json& schema = Member(question, "requestedSchema");
    if (Member(question, "mode") == "url")
      co_return co_await self->SendToPage(message, StringMember(question, "url"));
    if (Member(schema, "properties").size() > kFormFieldsMax)
      co_return self->Unanswered("decline", message, "modrail cannot show such a question");
    const UiAsk consent{
        .question = Concat(
            "The MCP server ", self->server, " says: ", message,
            Member(schema, "properties").empty() ? "\n  Do you agree?" : "\n  Will you answer it?"),
        .options = {"Yes", "No"}};
    const Result<std::string> agreed = co_await self->host.Request(consent);
    if (!agreed || agreed.value() != "Yes")
      co_return self->Unanswered("decline", message,
                                 agreed ? "the user declined" : agreed.error().message);
    const Result<Json> content = co_await FillIn(self->host, schema);
    if (!content) co_return self->Unanswered("cancel", message, content.error().message);
    co_return Json{{"action", "accept"}, {"content", content.value()}};
  }
};

Questions::Questions(const Host& host, std::string server)
    : form_(std::make_shared<Form>(Form{host, std::move(server)})) {}

Asker Questions::asker() const { return std::bind_front(&Form::Ask, form_); }

void Questions::AddNotes(ToolResult& result) const {
  for (const std::string& note : form_->notes) result.content.emplace_back(Text{note});
}

}  // namespace modrail::mods::mcp

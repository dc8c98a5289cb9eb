#include "mods/questions/questions.hpp"

#include <absl/strings/str_join.h>

#include <set>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/no_trace.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/common/standard_tools.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::questions {
namespace {

using rules::kQuestionTool;

void NormalizeAnswers(Json& answers, const std::set<std::string>& asked) {
  if (!answers.is_object()) throw std::invalid_argument("answers must be an object");
  for (const auto& [question, answer] : answers.items()) {
    if (!asked.contains(question))
      throw std::invalid_argument(Concat("an answer is to \"", Abbreviate(question, 200),
                                         "\", which is none of the questions"));
    if (const auto labels = FromJson<std::vector<std::string>>(answer); answer.is_array() && labels)
      answer = absl::StrJoin(labels.value(), ", ");
    if (!answer.is_string()) throw std::invalid_argument("each answer must be a text");
  }
}

// Hooks and mods count on the members that a model may leave out.
void NormalizeQuestions(Json& input, const std::filesystem::path&) {
  std::set<std::string> asked;
  for (Json& question : input["questions"]) {
    if (!asked.insert(question["question"]).second)
      throw std::invalid_argument("two questions have the same text");
    question.emplace("header", "");
    question.emplace("multiSelect", false);
    for (Json& option : question["options"]) option.emplace("description", "");
  }
  if (input.contains("answers")) NormalizeAnswers(input["answers"], asked);
}

Task<ToolResult> TellAnswers(Host&, const ToolInvocation& call) {
  const Json& answers = Member(call.input, "answers");
  const Json& annotations = Member(call.input, "annotations");
  std::vector<std::string> paragraphs;
  for (const Json& each : call.input["questions"]) {
    const std::string& question = StringMember(each, "question");
    const std::string& answer = StringMember(answers, question);
    const std::string& notes = StringMember(Member(annotations, question), "notes");
    // Mods look for the answers in this form.
    paragraphs.push_back(answer.empty()
                             ? Concat("The user gave no answer to: ", question)
                             : Concat("The user answers: \"", question, "\"=\"", answer, "\""));
    if (!notes.empty()) paragraphs.back() += "\nAnd notes: " + notes;
  }
  Json facts{{"questions", call.input["questions"]},
             {"answers", answers.is_null() ? Json::object() : answers}};
  if (annotations.is_object()) facts["annotations"] = annotations;
  co_return ToolResult::Success(absl::StrJoin(paragraphs, "\n\n"), std::move(facts));
}

// The schema leaves `answers` out, and room for it.
Tool QuestionTool() {
  static const Json schema =
      ParseSchema(R"json({"type": "object", "required": ["questions"], "properties": {
      "questions": {"type": "array", "minItems": 1, "maxItems": 4, "items": {"type": "object", "properties": {
        "question": {"type": "string", "minLength": 1},
        "header": {"type": "string", "description": "A word or two."},
        "options": {"type": "array", "minItems": 2, "maxItems": 4, "items": {"type": "object", "properties": {
          "label": {"type": "string", "minLength": 1}, "description": {"type": "string"}}, "required": ["label"]}},
        "multiSelect": {"type": "boolean"}}, "required": ["question", "options"]}}}})json")
          .value();
  return {.name = kQuestionTool,
          .description =
              "Asks the user to choose, and waits. They may also answer freely. Ask only what you "
              "cannot settle yourself.",
          .input_schema = schema,
          .read_only = true,
          .run = TellAnswers,
          .normalize = NormalizeQuestions};
}

bool HasAnswers(const Json& input) {
  return input.contains("answers") || input.contains("annotations");
}

// Whether the model's own call had none. Any that arrive with it are then a mod's.
Task<bool> WasAskedWithoutAnswers(Host& host, std::string tool_use_id) {
  if (LeavesNoTrace(host.session())) co_return false;
  const auto last = co_await host.Request(SessionMessages{.last = 1});
  if (!last || last.value().empty()) co_return false;
  co_return std::ranges::any_of(ToolUsesOf(last.value()[0].content), [&](const ToolUse& use) {
    return use.id == tool_use_id && use.input.is_object() && !HasAnswers(use.input);
  });
}

// The model must not answer for the user.
Task<ToolOutcome> DropOwnAnswers(Host& host, const ToolCall& call, Next<ToolCall> next) {
  ToolCall asked = call;
  if (!call.requested_by && HasAnswers(call.input) &&
      !co_await WasAskedWithoutAnswers(host, call.tool_use_id)) {
    asked.input.erase("answers");
    asked.input.erase("annotations");
  }
  co_return co_await next(asked);
}

Task<ToolCheck::Answer> AskUnlessAnswered(Host&, const ToolCheck& call, Next<ToolCheck> next) {
  const ToolCheck::Answer beneath = co_await next(call);
  if (beneath.decision != Decision::kAllow || !Member(call.input, "answers").empty())
    co_return beneath;
  co_return ToolCheck::Ask("only the user can answer it");
}

bool FitsTheTool(const UiAsk& question) {
  return !question.question.empty() && question.options.size() >= 2 &&
         question.options.size() <= 4 &&
         std::ranges::none_of(question.options, &std::string::empty);
}

// In the prompt loop a mod's question is a call of the tool, so that other mods can answer it.
Task<UiAsk::Answer> AskByTool(Host& host, const UiAsk& question, Next<UiAsk> next) {
  if (host.origin_tier() >= Tier::kBuiltin || !FitsTheTool(question))
    co_return co_await next(question);
  const auto surfaces = co_await host.Request(SessionSurfaces());
  if (!surfaces || surfaces.value().empty()) co_return co_await next(question);
  Json options = Json::array();
  for (const std::string& label : question.options) options.push_back({{"label", label}});
  const Json one{{"question", question.question},
                 {"header", question.header.value_or("Plugin")},
                 {"options", std::move(options)},
                 {"multiSelect", question.multi_select == true}};
  UiAsk called = question;
  called.call = ToolUse{"", kQuestionTool, {{"questions", Json::array({one})}}};
  const UiAsk::Answer answer = co_await next(called);
  if (!answer.value) co_return answer;
  const Result<Json> facts = ParseJson(*answer.value);
  const Json answers = facts ? Member(facts.value(), "answers") : Json();
  if (!answers.is_object() || answers.empty() || !answers.front().is_string())
    co_return UiAsk::Deny("the user gave no answer");
  co_return UiAsk::Answer{answers.front().get<std::string>()};
}

// A subagent reports to its parent, unless its definition names the tool.
bool IsMeantToAsk(const Host& host) {
  const std::optional<AgentIdentity>& agent = host.session().agent;
  return !agent || std::ranges::any_of(host.AgentTypes(), [&](const AgentDefinition& each) {
    return each.name == agent->type && each.tools &&
           std::ranges::count(*each.tools, kQuestionTool) != 0;
  });
}

Task<ToolOffer::Answer> OfferQuestions(Answerer answerer, Host& host, const ToolOffer& offer,
                                       Next<ToolOffer> next) {
  const bool may_ask =
      answerer == Answerer::kAnyone ||
      (answerer == Answerer::kAtTerminal && host.session().Shared<SessionModes>()->is_attended);
  if (!may_ask || !IsMeantToAsk(host)) co_return ToolOffer::Answer{false};
  co_return co_await next(offer);
}

}  // namespace

Mod MakeMod(Answerer answerer) {
  return {"builtin-questions", [answerer](Registrar& on, const Json&) {
            if (on.session().edition < 2) return;
            const Matcher own{{"tool", kQuestionTool}};
            AddStandardTool(on, QuestionTool());
            on.Event<UiAsk>(AskByTool);
            on.Event<ToolCall>(own, IfStandard<ToolCall>(DropOwnAnswers));
            on.Event<ToolCheck>(own, IfStandard<ToolCheck>(AskUnlessAnswered));
            on.Event<ToolOffer>(own,
                                IfStandard<ToolOffer>(std::bind_front(OfferQuestions, answerer)));
          }};
}

}  // namespace modrail::mods::questions

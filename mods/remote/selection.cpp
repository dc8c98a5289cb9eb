#include "mods/remote/selection.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/claude/hook_events.hpp"
#include "mods/common/script_notes.hpp"
#include "mods/common/spelling.hpp"
#include "mods/remote/methods.hpp"

namespace modrail::mods::remote {
namespace {

using Test = std::function<bool(const Json&)>;

// Claude Code adds events often, and mods add nouns, so any new name is given the benefit of the
// doubt, unless it looks like a slip.
Result<void> CheckIsClaudes(const std::string& pattern) {
  static const RE2 with_noun(R"([\w$-]+\.[\w$.*-]+)");
  static const RE2 close_but_real(
      R"(classic\.Setup|agent\.(offer|call)|tool\.judge|prompt\.edit|ui\.(input|fault)|)"
      R"(session\.(send|turns|repo|stop|state|load|attach|detach|info|surface))");
  std::vector<std::string_view> names;
  // A mod's noun may well resemble one of the host's, so there only a guard is held to its
  // spelling.
  const bool is_of_host =
      IsNounOfHost(pattern.substr(0, pattern.find('.'))) || !RE2::FullMatch(pattern, with_noun);
  for (const EventDescription& event : DescribeEvents()) {
    if (is_of_host || event.gate) names.push_back(event.name);
  }
  const bool is_real = RE2::FullMatch(pattern, close_but_real) || IsCallOnScreen(pattern);
  auto meant = is_real ? std::nullopt : NearMiss(pattern, names);
  if (std::ranges::count(names, "classic." + pattern) != 0) meant = "classic." + pattern;
  if (!meant && RE2::FullMatch(pattern, with_noun)) return Ok();
  return Error{ErrorCode::kMiswired, Concat("unknown event \"", Abbreviate(pattern, 100), "\"",
                                            meant ? "; write " + *meant : "")};
}

// In the first edition a regex took only strings, and no test looked into a list.
enum class MatcherReach : std::uint8_t { kFirstEdition, kAnyValue };

// As JavaScript would turn it into a string.
std::string TextForRegex(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_object() ? "[object Object]" : DumpJson(value);
}

Result<Test> CompileRegex(const Json& matcher, MatcherReach reach) {
  std::string flags = StringMember(matcher, "flags");
  std::erase_if(flags, [](char flag) {
    return std::string_view("imsx").find(flag) == std::string_view::npos;
  });
  auto regex = NameMatcher::Compile(Concat("(?", flags, ")", StringMember(matcher, "$regex")));
  if (!regex)
    return Error{ErrorCode::kMiswired,
                 Concat("/", StringMember(matcher, "$regex"), "/ ", regex.error().message)};
  return Test([regex = std::move(regex).value(), reach](const Json& value) {
    if (value.is_string()) return regex.Matches(value.get_ref<const std::string&>());
    return reach == MatcherReach::kAnyValue && regex.Matches(TextForRegex(value));
  });
}

// A member that is absent counts as null, but has no text for a regex.
bool TakesAbsence(const Json& matcher) {
  if (matcher.is_array()) return std::any_of(matcher.begin(), matcher.end(), TakesAbsence);
  if (!matcher.is_object()) return matcher.is_null();
  return std::all_of(matcher.begin(), matcher.end(), TakesAbsence);
}

Result<Test> CompileTest(const Json& matcher, MatcherReach reach = MatcherReach::kAnyValue);

Result<Test> CompileTestOfOne(const Json& matcher, MatcherReach reach) {
  if (!matcher.is_structured())
    return Test([matcher](const Json& value) { return value == matcher; });
  if (matcher.contains("$regex")) return CompileRegex(matcher, reach);
  struct Part {
    std::string key;
    Test test;
    bool takes_absence;
  };
  std::vector<Part> parts;
  for (const auto& [key, part] : matcher.items()) {
    BOOST_OUTCOME_TRY(Test test, CompileTest(part, reach));
    parts.push_back({key, std::move(test), TakesAbsence(part)});
  }
  if (matcher.is_array())
    return Test([parts](const Json& value) {
      return std::ranges::any_of(parts, [&](const Part& part) { return part.test(value); });
    });
  return Test([parts](const Json& value) {
    return std::ranges::all_of(parts, [&](const Part& part) {
      return value.contains(part.key) ? part.test(value[part.key]) : part.takes_absence;
    });
  });
}

// A list passes if one of its items does.
Result<Test> CompileTest(const Json& matcher, MatcherReach reach) {
  BOOST_OUTCOME_TRY(Test test, CompileTestOfOne(matcher, reach));
  if (reach == MatcherReach::kFirstEdition) return test;
  return Test([test = std::move(test)](const Json& value) {
    return value.is_array() ? std::any_of(value.begin(), value.end(), std::cref(test))
                            : test(value);
  });
}

bool HasFlatArguments(std::string_view event) {
  return event == ToolCall::kName || event == ToolRun::kName || event == PreToolUse::kName;
}

std::optional<std::string> SlipIn(const std::string& event, const Json& matcher) {
  const auto has_any = [&](std::initializer_list<const char*> keys) {
    return std::ranges::any_of(keys, [&](const char* key) { return matcher.contains(key); });
  };
  if (HasFlatArguments(event)) {
    if (has_any({"tool_name", "tool_input", "toolName", "toolInput", "input"}))
      return "never matches: here the tool is `tool`, and its arguments stand beside that";
  } else if (event == ToolCheck::kName) {
    if (has_any({"tool_name", "tool_input", "toolName", "toolInput", "command", "file_path"}))
      return "never matches: here the tool is `tool`, and its arguments are under `input`";
  } else if (event.starts_with("classic.") && !event.ends_with('*') &&
             has_any({"tool", "input", "toolName", "toolInput", "command", "file_path"})) {
    return "never matches: here the tool is `tool_name`, and its arguments are under `tool_input`";
  }
  const auto meant = MisspeltTool(StringMember(matcher, "tool"));
  return meant ? std::optional("names no tool; write " + *meant) : std::nullopt;
}

// A rule or a list of them, if that is what the matcher is.
std::optional<std::vector<std::string>> RulesIn(const Json& matcher) {
  if (matcher.is_string()) return std::vector{matcher.get<std::string>()};
  const auto is_string = [](const Json& each) { return each.is_string(); };
  if (!matcher.is_array() || !std::all_of(matcher.begin(), matcher.end(), is_string))
    return std::nullopt;
  return matcher.get<std::vector<std::string>>();
}

bool HasToolAndInput(std::string_view event) {
  return HasFlatArguments(event) || event == ToolCheck::kName || event == PostToolUse::kName ||
         event == PostToolUseFailure::kName || event == PermissionRequest::kName ||
         event == PermissionDenied::kName;
}

// Whether the pattern has events, and none of them is about one call.
bool HasNoCalls(std::string_view pattern) {
  bool is_raised = false;
  for (const EventDescription& event : DescribeEvents()) {
    if (!Covers(pattern, event.name)) continue;
    if (HasToolAndInput(event.name)) return false;
    is_raised = true;
  }
  return is_raised;
}

bool IsRaisedHere(const std::string& pattern) {
  return std::ranges::any_of(
      DescribeEvents(), [&](const EventDescription& event) { return Covers(pattern, event.name); });
}

}  // namespace

bool IsNeverRaised(const std::string& pattern) {
  return !IsRaisedHere(pattern) && CheckIsClaudes(pattern) && !IsOfAddedNoun(pattern) &&
         !IsCallOnScreen(pattern);
}

bool IsOfAddedNoun(const std::string& pattern) {
  return !IsRaisedHere(pattern) && !IsNounOfHost(pattern.substr(0, pattern.find('.'))) &&
         CheckIsClaudes(pattern);
}

Result<void> Selection::ReadMatcher(const std::string& event, const std::filesystem::path& root) {
  const auto bad = [&](std::string_view problem) {
    return Error{ErrorCode::kMiswired, Concat("on \"", event, "\": ", problem)};
  };
  if (const auto texts = RulesIn(matcher_)) {
    if (HasNoCalls(event))
      return bad("a rule selects only events that have a tool and its input; give an object");
    auto rules = RuleMatcher::Parse(*texts, root);
    if (!rules) return bad(rules.error().message);
    rules_ = std::move(rules).value();
    return Ok();
  }
  if (!matcher_.is_object() || matcher_.contains("$regex")) {
    return bad(
        R"x(a matcher is an object, such as {"tool": "Bash"}, a rule, such as "Bash(git push *)", )x"
        "or a list of rules");
  }
  BOOST_OUTCOME_TRY(test_, CompileTest(matcher_));
  BOOST_OUTCOME_TRY(first_edition_test_, CompileTest(matcher_, MatcherReach::kFirstEdition));
  return Ok();
}

Result<Selection> Selection::Parse(const Json& handler, const std::filesystem::path& root) {
  const std::string& given = StringMember(handler, "event");
  const bool negated = given.starts_with('!');
  const std::string named = given.substr(negated ? 1 : 0);
  Selection selection;
  selection.matcher_ = handler.value("matcher", Json::object());
  BOOST_OUTCOME_TRY(selection.ReadMatcher(given, root));
  selection.catches_ = Member(handler, "catches") == true;
  selection.note_ = {given + (selection.matcher_.empty() ? "" : " " + DumpJson(selection.matcher_)),
                     SlipIn(given, selection.matcher_)};
  const bool raised = IsRaisedHere(named);
  if (!raised) {
    BOOST_OUTCOME_TRY(CheckIsClaudes(named));
  }
  if (negated) {
    selection.pattern_ = "*";
    selection.excluded_ = named;
  } else if (raised) {
    selection.pattern_ = named;
  } else if (IsOfAddedNoun(named) || IsCallOnScreen(named)) {
    selection.pattern_ = MethodCall::kName;
    selection.method_ = named;
  } else {
    selection.note_.warning = NeverRaisedWarning(named);
  }
  return selection;
}

Matcher Selection::BusMatcher() const {
  if (rules_) return {rules_->ToolTest()};
  const Json& tool = Member(matcher_, "tool");
  const bool plain =
      tool.is_string() ||
      (tool.is_array() &&
       std::all_of(tool.begin(), tool.end(), [](const Json& each) { return each.is_string(); }));
  if (!plain || (!HasFlatArguments(pattern_) && pattern_ != ToolCheck::kName &&
                 pattern_ != ToolOutput::kName))
    return {};
  return {FieldTest("tool", tool)};
}

bool Selection::Selects(const Host& host, const JsonEvent& event, const Json& e) const {
  const std::string& name = NameForScripts(event);
  if (Covers(excluded_, name) || (!method_.empty() && !Covers(method_, name))) return false;
  // To a wider pattern it would be the same call again.
  if (name == MethodRun::kName && pattern_ != name) return false;
  const bool holds = rules_ ? HasToolAndInput(event.name) &&
                                  rules_->Selects(event.fields, host.cwd(), host.session())
                            : (host.session().edition >= 2 ? test_ : first_edition_test_)(e);
  if (!holds) return false;
  ++*firings_;
  return true;
}

bool Selection::Admits(const std::string& field, const std::string& text) const {
  return !matcher_.contains(field) || CompileTest(matcher_[field]).value()(Json(text));
}

void Selection::Publish(const SessionInfo& session) const {
  if (pattern_ != "*" && !pattern_.empty())
    session.Shared<ScriptNotes>()->patterns.insert(method_.empty() ? pattern_ : method_);
}

Listener Selection::AsListener() const {
  Listener listener{.pattern = pattern_, .description = note_.text, .firings = firings_};
  if (!pattern_.empty()) listener.flaw = note_.warning;
  if (rules_) listener.takes_tool = std::bind_front(&RuleMatcher::TakesTool, *rules_);
  for (const char* key : {"tool", "tool_name"}) {
    if (matcher_.contains(key)) listener.takes_tool = CompileTest(matcher_[key]).value();
  }
  return listener;
}

}  // namespace modrail::mods::remote

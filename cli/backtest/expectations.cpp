#include "cli/backtest/expectations.hpp"

#include "cli/backtest/excerpt.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

std::string WhatWentWrong(const CheckedCase& check) {
  const std::string expected = Concat("expected ", EnumName(check.expected.verdict), ", ");
  if (check.found.trouble) return Concat(expected, "but ", *check.found.trouble);
  const Say& say = check.found.say;
  return Concat(expected, "found ", EnumName(say.verdict), say.by.empty() ? "" : ", by ", say.by,
                say.reason.empty() ? "" : ": ", say.reason);
}

}  // namespace

Task<std::vector<CheckedCase>> CheckCases(const Prober& prober, const std::vector<Case>& cases,
                                          const std::string& file) {
  std::vector<CheckedCase> checks(cases.size());
  co_await prober.ForEach(cases.size(), [&](std::size_t index) -> Task<> {
    const Case& each = cases[index];
    try {
      checks[index] = {each, co_await prober.Try(*each.root, each.before, each.event)};
    } catch (const ResultError& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      throw ResultError({error.code(), Concat(file, ":", each.line, ": ", error.what())});
    }
  });
  co_return checks;
}

std::string ChecksInWords(const std::vector<CheckedCase>& checks, const std::string& file,
                          bool is_full) {
  std::string text;
  for (const CheckedCase& check : checks) {
    if (check.holds()) continue;
    const std::string what = CaseInWords(check.expected);
    text += Concat("FAIL  ", Printable(file), ":", check.expected.line, "  ",
                   is_full ? Printable(what) : Excerpt(what, what.size(), what.size()),
                   "\n        ", Printable(WhatWentWrong(check)), "\n");
  }
  const auto passed = std::ranges::count_if(checks, &CheckedCase::holds);
  return Concat(text, passed, " passed, ", std::ssize(checks) - passed, " failed\n");
}

Json ChecksAsJson(const std::vector<CheckedCase>& checks) {
  Json failures = Json::array();
  for (const CheckedCase& check : checks) {
    if (check.holds()) continue;
    Json& failure = failures.emplace_back(ToJson(check.expected.event));
    failure.update({{"line", check.expected.line},
                    {"expected", ToJson(check.expected.verdict)},
                    {"found", ToJson(check.found.say.verdict)},
                    {"by", check.found.say.by},
                    {"reason", check.found.trouble.value_or(check.found.say.reason)}});
  }
  return {{"cases", checks.size()},
          {"passed", checks.size() - failures.size()},
          {"failures", failures}};
}

std::vector<JunitCase> ChecksAsJunit(const std::vector<CheckedCase>& checks) {
  std::vector<JunitCase> cases;
  cases.reserve(checks.size());
  for (const CheckedCase& check : checks) {
    cases.push_back({Concat("line ", check.expected.line, ": ", CaseInWords(check.expected)),
                     check.holds() ? std::nullopt : std::optional(WhatWentWrong(check))});
  }
  return cases;
}

}  // namespace modrail::cli

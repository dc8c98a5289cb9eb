#include "cli/backtest/case_file.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "cli/backtest/excerpt.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "rules/policy.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kCaseFileBytesMax = 256 * 1024 * 1024;

// It stands for the current directory, so that the cases hold in any checkout of the project.
constexpr const char* kProjectMark = "${PROJECT}";

// As it stands within a string of JSON.
std::string ProjectInJson() {
  const std::string quoted = DumpJson(std::filesystem::current_path().native());
  return quoted.substr(1, quoted.size() - 2);
}

std::string WithProjectMark(std::string line) {
  static const RE2 project(R"((^|[^\w./-]))" + RE2::QuoteMeta(ProjectInJson()) + R"(([/"'\s\\;]))");
  if (ProjectInJson() != "/")
    RE2::GlobalReplace(&line, project, Concat("\\1", kProjectMark, "\\2"));
  return line;
}

// A slip would otherwise pass for a call that no guard objects to.
Result<void> CheckHandWritten(const PastEvent& event) {
  for (const char* tool : {"Bash", "Read", "Write", "Edit"}) {
    if (!absl::EqualsIgnoreCase(event.tool.value_or(""), tool)) continue;
    if (event.tool != tool)
      return Error{ErrorCode::kInvalidArgument, Concat("there is no such tool; write ", tool)};
    const char* needed = event.tool == "Bash" ? "command" : "file_path";
    if (!Member(event.input, needed).is_string())
      return Error{ErrorCode::kInvalidArgument, Concat("the input of ", tool, " needs a ", needed)};
  }
  return Ok();
}

// All of a line but its event's own fields.
struct CaseFrame {
  Verdict verdict = Verdict::kAllow;
  std::vector<PastEvent> before;
  std::optional<std::string> root;
  std::optional<std::string> note;
  std::optional<std::string> session_id;
  std::optional<std::string> tool_use_id;
  std::optional<std::string> mode;
  std::optional<std::string> marked;
  MODRAIL_FIELDS(CaseFrame, verdict, before, root, note, session_id, tool_use_id, mode, marked)
};

Result<Case> CaseOfLine(const std::string& line) {
  BOOST_OUTCOME_TRY(Json event,
                    ParseJson(absl::StrReplaceAll(line, {{kProjectMark, ProjectInJson()}})));
  if (!event.is_object()) return Error{ErrorCode::kInvalidArgument, "a case is one JSON object"};
  Json rest = Json::object();
  for (const char* key :
       {"verdict", "before", "root", "note", "session_id", "tool_use_id", "mode", "marked"}) {
    if (event.contains(key)) rest[key] = event[key];
    event.erase(key);
  }
  BOOST_OUTCOME_TRY(PastEvent past, FromJson<PastEvent>(event, Strictness::kStrict));
  BOOST_OUTCOME_TRY(CaseFrame frame, FromJson<CaseFrame>(rest, Strictness::kStrict));
  if (frame.mode && !rules::ParseMode(*frame.mode))
    return Error{ErrorCode::kInvalidArgument, "there is no permission mode " + *frame.mode};
  if (!frame.session_id) {
    BOOST_OUTCOME_TRY(CheckHandWritten(past));
  }
  return Case{frame.verdict,     std::move(past), std::move(frame.before),
              frame.root,        frame.note,      frame.session_id,
              frame.tool_use_id, frame.mode,      frame.marked};
}

// What a reader looks for comes first.
std::string LineOfCase(const Case& each) {
  Json all = ToJson(each.event);
  all.update(ToJson(CaseFrame{each.verdict, each.before, each.root, each.note, each.session_id,
                              each.tool_use_id, each.mode, each.marked}));
  std::string front;
  for (const char* key :
       {"verdict", "event", "tool", "input", "fields", "mode", "marked", "note"}) {
    if (all.contains(key)) front += Concat("\"", key, "\":", DumpJson(all[key]), ",");
    all.erase(key);
  }
  if (all.empty()) front.pop_back();
  return WithProjectMark(Concat("{", front, DumpJson(all).substr(1), "\n"));
}

Result<std::vector<Case>> CasesOfText(const std::string& text, const std::filesystem::path& file) {
  if (!IsUtf8(text) || text.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument,
                 Concat(file.native(), " is not UTF-8; save it as that")};
  std::vector<Case> cases;
  std::int64_t number = 0;
  for (const auto line : absl::StrSplit(std::string(WithoutBom(text)), '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    Result<Case> read = CaseOfLine(std::string(line));
    if (!read)
      return Error{ErrorCode::kInvalidArgument,
                   Concat(file.native(), ":", number, ": ", read.error().message)};
    cases.emplace_back(std::move(read).value()).line = number;
  }
  return cases;
}

// Empty if there is no such file yet.
Result<std::string> TextOfCases(const std::filesystem::path& file) {
  if (std::error_code unknown; !std::filesystem::exists(file, unknown)) return std::string();
  BOOST_OUTCOME_TRY(std::string text, ReadFile(file, kCaseFileBytesMax, {}));
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

}  // namespace

// A near miss may be the very call of a hit, after less.
std::string IdentityOf(const Case& each) {
  return Concat(each.session_id.value_or(""), " ", each.event.time_ms.value_or(0), " ",
                each.tool_use_id.value_or(""), " ", each.event.event.value_or(""), " ",
                each.before.size(), " ", each.mode.value_or(""));
}

std::string CaseInWords(const Case& each) {
  const PastEvent& event = each.event;
  if (!event.tool) return Concat(event.event.value_or(""), " ", DumpJson(event.fields));
  return Concat(event.event ? *event.event + " of " : "", *event.tool, " ", GistOf(event.input));
}

Result<std::vector<Case>> ReadCases(const std::filesystem::path& file) {
  BOOST_OUTCOME_TRY(const std::string text, ReadFile(file, kCaseFileBytesMax, {}));
  return CasesOfText(text, file);
}

Result<SavedCases> AddCases(const std::filesystem::path& file, const std::vector<Case>& cases) {
  BOOST_OUTCOME_TRY(std::string text, TextOfCases(file));
  BOOST_OUTCOME_TRY(const std::vector<Case> kept, CasesOfText(text, file));
  std::map<std::string, const Case*> known;
  for (const Case& each : kept) known[IdentityOf(each)] = &each;
  SavedCases saved{.kept = std::ssize(kept)};
  for (const Case& each : cases) {
    if (const auto same = known.find(IdentityOf(each)); same == known.end()) {
      text += LineOfCase(each);
      ++saved.added;
    } else if (same->second->verdict != each.verdict) {
      saved.contradicted_lines.push_back(same->second->line);
    }
  }
  if (saved.added > 0) {
    BOOST_OUTCOME_TRY(ReplaceFile(std::filesystem::absolute(file), text, {}));
  }
  return saved;
}

Result<void> ReplaceCase(const std::filesystem::path& file, const std::string& identity,
                         const std::optional<Case>& replacement) {
  BOOST_OUTCOME_TRY(const std::string text, TextOfCases(file));
  BOOST_OUTCOME_TRY(const std::vector<Case> kept, CasesOfText(text, file));
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (auto each = kept.rbegin(); each != kept.rend(); ++each) {
    if (IdentityOf(*each) == identity) lines.erase(lines.begin() + each->line - 1);
  }
  const std::string changed =
      absl::StrJoin(lines, "\n") + (replacement ? LineOfCase(*replacement) : "");
  return changed == text ? Ok() : ReplaceFile(std::filesystem::absolute(file), changed, {});
}

}  // namespace modrail::cli

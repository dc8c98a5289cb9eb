#include "snapshots/history/blame.hpp"

#include <absl/strings/str_format.h>

#include <re2/re2.h>

#include "cli/commands/flags.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/git/texts.hpp"
#include "snapshots/history/changes.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::cli {
namespace {

namespace fs = std::filesystem;

struct Credit {
  std::int64_t at_us = 0;
  std::string session_id;
  std::string tool_use_id;
  std::string tool;
  std::int64_t seq = 0;
  std::string prompt;
  std::int64_t began_us = 0;
  bool is_command = false;

  // The later one holds, unless it is a command that has only seen the other's edit happen.
  bool Outranks(const Credit& other) const {
    const Credit& late = at_us > other.at_us ? *this : other;
    const Credit& early = at_us > other.at_us ? other : *this;
    const bool has_only_seen = late.is_command && !early.is_command && late.began_us < early.at_us;
    return this == (has_only_seen ? &early : &late);
  }
};

struct BlamedFile {
  fs::path path;
  std::optional<std::size_t> line;
  std::string text;
  std::vector<std::shared_ptr<const Credit>> credits;  // For each line. Null if it is no agent's.
  std::vector<std::string> notes;
};

// A file's own name may end like a line's number.
BlamedFile NamedFile(const std::string& given) {
  std::string name;
  std::size_t line = 0;
  std::error_code ignored;
  if (!fs::exists(given, ignored) &&
      RE2::FullMatch(given, RE2(R"((?s)(.+):(\d+))", RE2::Latin1), &name, &line))
    return {name, line};
  return {given};
}

void AddCredits(const snapshots::Ledger& ledger, snapshots::Objects& objects,
                const std::string& relative, BlamedFile& file) {
  const std::vector<snapshots::Step> steps = StepsOf(objects, ledger);
  const auto authors = Blame(objects, steps, relative, file.text);
  file.credits.resize(authors.size());
  std::map<const snapshots::Step*, std::shared_ptr<const Credit>> made;
  for (std::size_t at = 0; at < authors.size(); ++at) {
    const snapshots::Step* step = authors[at];
    if (step == nullptr) continue;
    const snapshots::RunStart* run = ledger.RunAt(step->position);
    if (!made.contains(step))
      made[step] = std::make_shared<const Credit>(
          Credit{step->at_us, step->owner, step->tool_use_id, step->tool, step->position.seq,
                 run == nullptr ? "" : run->prompt, step->began_us,
                 step->is_command() && !step->tree.empty()});
    if (!file.credits[at] || made[step]->Outranks(*file.credits[at])) file.credits[at] = made[step];
  }
  if (auto note = NoteOnCoverage(ledger); note && !made.empty())
    file.notes.push_back(std::move(*note));
}

Task<> BlameAcrossSessions(EventStore& store, BlamedFile& file) {
  file.path = RealPath(fs::absolute(file.path));
  file.text = ReadFile(file.path, environments::kKeptFileBytesMax, store.Files()).value();
  const auto sessions = (co_await store.List()).value();
  std::size_t uncovered = 0;
  for (const SessionEntry& session : sessions) {
    const auto settings = co_await LoadSettings(store, session.id);
    // A principal's workspace is not where the server was started.
    if (!settings ||
        (session.principal.empty() && !IsWithin(file.path, RealPath(settings.value().root))))
      continue;
    try {
      if (co_await RootOf(store, session.id) != session.id) continue;
      auto ledger = co_await ReadLedger(store, session.id, snapshots::Depth::kCalls);
      const fs::path root = RealPath(ledger.root);
      if (!IsWithin(file.path, root)) continue;
      const auto library = co_await snapshots::Library::OpenFor(StoresOf(store), ledger);
      AddCredits(ledger, library.objects(), file.path.lexically_relative(root), file);
      uncovered += ledger.uncovered_commands();
    } catch (const ResultError& error) {
      file.notes.push_back(
          Concat("The session ", session.id, " was passed over: ", error.what(), "."));
    }
  }
  if (uncovered > 0 && file.notes.empty())
    file.notes.push_back(Concat("What ", uncovered, uncovered == 1 ? " Bash call" : " Bash calls",
                                " without snapshots changed here cannot be known."));
}

Task<> BlameInSession(EventStore& store, std::string session_id, BlamedFile& file) {
  auto ledger =
      co_await ReadLedger(store, co_await RootOf(store, session_id), snapshots::Depth::kCalls);
  const auto library = co_await snapshots::Library::OpenFor(StoresOf(store), ledger);
  const fs::path whole = fs::absolute(file.path).lexically_normal();
  const std::string relative = IsWithin(whole, ledger.root) ? whole.lexically_relative(ledger.root)
                                                            : file.path.lexically_normal();
  const std::string tree =
      ledger.entries.empty() ? "" : ledger.entries.back().shot.tree.value_or("");
  const snapshots::FileState state = StateAt(library.objects(), tree, relative);
  if (!state.has_content())
    throw ResultError(
        {ErrorCode::kNotFound, "the session's last snapshot has no file " + ValidUtf8(relative)});
  file.text = library.objects().Read(state.id);
  AddCredits(ledger, library.objects(), relative, file);
}

Json LineToJson(std::size_t number, std::string_view text, const Credit* credit) {
  Json line{{"line", number},        {"text", ValidUtf8(std::string(text))},
            {"session_id", nullptr}, {"tool_use_id", nullptr},
            {"tool", nullptr},       {"seq", nullptr},
            {"prompt", nullptr}};
  if (credit != nullptr)
    line.update({{"session_id", credit->session_id},
                 {"tool_use_id", credit->tool_use_id},
                 {"tool", credit->tool},
                 {"seq", credit->seq},
                 {"prompt", credit->prompt}});
  return line;
}

void PrintBlame(const BlamedFile& file, bool as_json) {
  constexpr std::size_t kPromptBytesShown = 200;
  const auto lines = snapshots::LinesOf(file.text);
  Json json = Json::array();
  std::string text;
  std::string legend;
  std::map<const Credit*, std::string> marks{{nullptr, ""}};
  for (std::size_t at = file.line.value_or(1) - 1; at < file.line.value_or(lines.size()); ++at) {
    const Credit* credit = at < file.credits.size() ? file.credits[at].get() : nullptr;
    const std::string_view line = lines[at].substr(0, lines[at].find_last_not_of("\r\n") + 1);
    if (as_json) json.push_back(LineToJson(at + 1, line, credit));
    if (marks.try_emplace(credit, Concat("[", marks.size(), "]")).second)
      legend += Concat(marks[credit], " ", credit->session_id, " ", credit->tool_use_id, " (",
                       credit->tool,
                       ") on the prompt: ", OneLine(credit->prompt, kPromptBytesShown), "\n");
    text += absl::StrFormat("%-5s %5d  %s\n", marks[credit], at + 1, ValidUtf8(std::string(line)));
  }
  if (as_json) return PrintJson(json);
  PrintResult(Printable(
      Concat(text, "\n", legend.empty() ? "No agent of this log wrote that.\n" : legend)));
}

Task<Result<int>> BlameCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BlamedFile file = NamedFile(arguments.name);
  co_await (arguments.session_id.empty() ? BlameAcrossSessions(*store, file)
                                         : BlameInSession(*store, arguments.session_id, file));
  const std::size_t count = snapshots::LinesOf(file.text).size();
  if (file.line && (*file.line < 1 || *file.line > count))
    co_return Error{ErrorCode::kInvalidArgument, Concat(ValidUtf8(file.path), " has no line ",
                                                        *file.line, "; its last is ", count)};
  if (file.text.find('\0') != std::string::npos)
    co_return Error{ErrorCode::kInvalidArgument,
                    ValidUtf8(file.path) + " is binary, and has no lines"};
  PrintBlame(file, arguments.json);
  PrintNotes(file.notes);
  co_return kExitDone;
}

}  // namespace

void DefineBlame(CLI::App& app, Arguments& arguments) {
  CLI::App& blame = AddJsonCommand(app, arguments, "blame", BlameCommand,
                                   "Tell which call wrote each line of a file, and on what prompt",
                                   "blame src/parser.c:120");
  blame.add_option("file", arguments.name, "FILE, or FILE:LINE")->required();
  blame
      .add_option("--session", arguments.session_id,
                  "Take the file as this session has left it, as in its container")
      ->type_name("ID");
}

}  // namespace modrail::cli

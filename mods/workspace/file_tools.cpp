// The tools Read, Write, Edit, NotebookEdit, Glob and Grep. Their work is done in
// environments/files.

#include <climits>

#include "environments/files/file_call.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/workspace/pdf_pages.hpp"
#include "mods/workspace/seen_files.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods::workspace {
namespace {

namespace fs = std::filesystem;
using environments::Environment;
using environments::FileResult;
using environments::UseFiles;

// As the first edition offered it, whose sessions replay with these very words.
Tool FirstReadTool() {
  return {.name = "Read",
          .description =
              "Shows a text file with line numbers, 2000 lines at a time, or "
              "an image (PNG, JPEG, GIF, WebP).",
          .input_schema = ObjectSchema(R"json({
                     "file_path": {"type": "string", "minLength": 1},
                     "offset": {"type": "integer", "minimum": 0, "description": "The first line, from 1."},
                     "limit": {"type": "integer", "minimum": 1, "description": "How many lines."},
                     "pages": {"type": "string", "description": "Ignored."}})json",
                                       {"file_path"}),
          .read_only = true};
}

Tool ReadTool() {
  Tool tool = FirstReadTool();
  tool.description =
      "Shows a text file with line numbers, 2000 lines at a time, an image (PNG, JPEG, GIF, WebP), "
      "a PDF, or the cells of a Jupyter notebook.";
  tool.input_schema["properties"]["pages"]["description"] = "Of a PDF, as in 3 or 1-20.";
  return tool;
}

Tool NotebookEditTool() {
  return {
      .name = "NotebookEdit",
      .description = "Replaces or deletes a cell of a Jupyter notebook, or inserts one after it.",
      .input_schema = ObjectSchema(R"json({
                     "notebook_path": {"type": "string", "minLength": 1},
                     "cell_id": {"type": "string", "description": "Without it, insert at the top."},
                     "new_source": {"type": "string"},
                     "cell_type": {"type": "string", "enum": ["code", "markdown"]},
                     "edit_mode": {"type": "string", "enum": ["replace", "insert", "delete"]}})json",
                                   {"notebook_path", "new_source"})};
}

Tool WriteTool() {
  return {.name = "Write",
          .description =
              "Creates a file, with any missing folders, or replaces all of "
              "one. To change a part of a file, use Edit.",
          .input_schema = ObjectSchema(R"json({
                     "file_path": {"type": "string", "minLength": 1},
                     "content": {"type": "string"}})json",
                                       {"file_path", "content"})};
}

Tool EditTool() {
  return {.name = "Edit",
          .description =
              "Replaces text in a file. old_string must be exactly what the file holds, "
              "without Read's line numbers, and must be in it once unless replace_all is set.",
          .input_schema = ObjectSchema(R"json({
                     "file_path": {"type": "string", "minLength": 1},
                     "old_string": {"type": "string"},
                     "new_string": {"type": "string"},
                     "replace_all": {"type": "boolean"}})json",
                                       {"file_path", "old_string", "new_string"})};
}

Tool GlobTool() {
  return {.name = "Glob",
          .description =
              "Finds files by a pattern such as src/**/*.{cpp,hpp}, the newest "
              "first. It leaves out what .gitignore ignores.",
          .input_schema = ObjectSchema(R"json({
                     "pattern": {"type": "string", "minLength": 1},
                     "path": {"type": "string", "description": "Where to look; by default the current directory."}})json",
                                       {"pattern"}),
          .read_only = true};
}

Tool GrepTool() {
  return {.name = "Grep",
          .description =
              "Searches the text of files with an RE2 regular expression. It "
              "leaves out binary files and what .gitignore ignores.",
          .input_schema = ObjectSchema(R"json({
                     "pattern": {"type": "string", "minLength": 1},
                     "path": {"type": "string", "description": "A file or folder; by default the current directory."},
                     "glob": {"type": "string", "description": "Only files like this, as in *.{ts,tsx}; ! negates."},
                     "type": {"type": "string", "description": "Only this language, as in py, cpp or rust."},
                     "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"],
                                     "description": "The first by default."},
                     "-i": {"type": "boolean", "description": "Ignore case."},
                     "-n": {"type": "boolean", "description": "Number the lines; on by default."},
                     "-o": {"type": "boolean", "description": "Show only the parts that match."},
                     "-A": {"type": "integer", "minimum": 0, "description": "Lines after each match."},
                     "-B": {"type": "integer", "minimum": 0, "description": "Lines before each match."},
                     "-C": {"type": "integer", "minimum": 0, "description": "Lines on both sides."},
                     "context": {"type": "integer", "minimum": 0, "description": "The same as -C."},
                     "head_limit": {"type": "integer", "minimum": 0, "description": "Entries to show; 250 by default."},
                     "offset": {"type": "integer", "minimum": 0, "description": "Entries to skip."},
                     "multiline": {"type": "boolean", "description": "Let a match span lines."}})json",
                                       {"pattern"}),
          .read_only = true};
}

fs::path Absolute(const std::string& path, const fs::path& cwd, const std::string& home) {
  if (path.find('\0') != std::string::npos)
    throw std::invalid_argument("the path holds a NUL character");
  if (path.size() >= PATH_MAX) {
    throw std::invalid_argument(
        Concat("the path has ", path.size(), " bytes, and may have ", PATH_MAX - 1, " at most"));
  }
  const bool from_home = !home.empty() && (path == "~" || path.starts_with("~/"));
  return (from_home ? fs::path(home + path.substr(1)) : cwd / path).lexically_normal();
}

class FileTools {
 public:
  FileTools(const SessionInfo& session, std::function<Task<rules::Policy>(Host&)> policy_of,
            std::shared_ptr<Attempts> attempts)
      : workplace_(Workplace::Of(session)),
        policy_of_(std::move(policy_of)),
        attempts_(std::move(attempts)),
        checks_pages_(session.edition >= 2) {}

  // The path is made absolute before any guard sees it.
  void Normalize(const std::string& tool, Json& input, const fs::path& cwd) const {
    if (tool == "Glob") environments::MoveEscapeToPath(input);
    if (tool == "Read" && checks_pages_) CheckPages(input);
    const std::string key(Changes(tool) ? rules::WrittenPathKey(tool) : rules::ReadPathKey(tool));
    const std::string home =
        workplace_->is_local() ? ProcessVariable("HOME") : workplace_->layout.home;
    if (input.contains(key)) input[key] = Absolute(StringMember(input, key), cwd, home).string();
  }

  Task<ToolResult> Run(const std::string& tool, Host& host, const ToolInvocation& call) const {
    UseFiles request{tool, call.input, host.cwd(), {}, host.secrets()};
    if (tool == "NotebookEdit") request.input["file_path"] = PathOfCall(call.input);
    const Result<Environment*> where = co_await Choose(host, call.tool_use_id, request);
    if (!where) co_return FailureOf(where.error());
    // Elsewhere the same names are other files.
    if (!attempts_->reattaches() || where.value() == workplace_->here.get())
      request.log_files.assign(host.session().log_files.begin(), host.session().log_files.end());
    auto work = Searches(tool) ? Search(host, *where.value(), std::move(request))
                               : UseOneFile(host, *where.value(), call, std::move(request));
    Result<FileResult> answer = co_await std::move(work);
    if (answer && StringMember(answer.value().result->structured, "type") == "pdf")
      answer.value().result =
          co_await ShowPdf(host, call.input, std::move(answer.value().result->structured));
    if (answer)
      SetOriginalAside(Workplace::KeyOf(host, call.tool_use_id), answer.value().result->structured);
    if (answer) co_return WithNotes(*answer.value().result, answer.value().notes);
    co_return Changes(tool) ? FailureOf(answer.error())
                            : ToolResult::Failure(answer.error().message);
  }

 private:
  static bool Searches(const std::string& tool) { return tool == "Glob" || tool == "Grep"; }
  static bool Changes(const std::string& tool) { return !rules::WrittenPathKey(tool).empty(); }

  // The log would otherwise grow by the whole file with each edit.
  void SetOriginalAside(const std::string& key, Json& structured) const {
    constexpr std::size_t kLoggedBytesMax = 16 * 1024;
    const auto original = workplace_->originals.find(key);
    if (original != workplace_->originals.end() &&
        StringMember(structured, "originalFile").size() > kLoggedBytesMax)
      original->second =
          std::move(std::exchange(structured["originalFile"], nullptr).get_ref<std::string&>());
  }

  // A call that a sandbox would refuse is carried out here if it was approved for that very path.
  // It is then given the real path, since a command may have changed a link since.
  Task<Result<Environment*>> Choose(Host& host, const std::string& id, UseFiles& request) const {
    Environment& usual = workplace_->For(request.tool, request.input);
    if (!workplace_->containment) co_return &usual;
    const auto vouched = workplace_->vouched.extract(Workplace::KeyOf(host, id));
    const std::string& named = PathOfCall(request.input);
    const fs::path real = RealPath(named.empty() ? request.cwd : named);
    const auto refusal = co_await usual.Refusal(real, Changes(request.tool));
    if (!refusal) co_return &usual;
    if (!vouched || vouched.mapped().named != named || vouched.mapped().real != real ||
        !workplace_->containment->may_be_left)
      co_return Error{ErrorCode::kRefused, ValidUtf8(*refusal)};
    request.input[Searches(request.tool) ? "path" : "file_path"] = real;
    co_return workplace_->here.get();
  }

  Task<Result<FileResult>> Search(Host& host, Environment& environment, UseFiles request) const {
    if (policy_of_)
      request.policy.here = std::make_shared<const rules::Policy>(co_await policy_of_(host));
    co_return co_await environment.Ask(std::move(request));
  }

  // What is known of a file is kept under its real path. Mostly that is the one that was named, so
  // one request does.
  Task<Result<FileResult>> UseOneFile(Host& host, Environment& environment,
                                      const ToolInvocation& call, UseFiles request) const {
    constexpr int kTriesMax = 4;
    BOOST_OUTCOME_CO_TRY(const environments::Once once,
                         Changes(request.tool) ? attempts_->OnceFor(call) : environments::Once());
    request.real_path = PathOfCall(request.input);
    for (int tries = 0; tries < kTriesMax; ++tries) {
      SeenFile seen(host, request.real_path, Changes(request.tool));
      request.knowledge = co_await seen.Load();
      const environments::Once attempt{once.id.empty() ? "" : Concat(once.id, tries),
                                       once.instance};
      auto work = Changes(request.tool)
                      ? workplace_->Change(environment, request, attempt, request.real_path)
                      : environment.Ask(request);
      BOOST_OUTCOME_CO_TRY(FileResult answer, co_await std::move(work));
      request.real_path = answer.real_path;
      if (!answer.result) continue;
      co_await seen.Store(answer.sighting);
      co_return answer;
    }
    co_return Error{ErrorCode::kConflict,
                    "the links on the way to " + PathOfCall(request.input) + " keep changing"};
  }

  std::shared_ptr<Workplace> workplace_;
  std::function<Task<rules::Policy>(Host&)> policy_of_;
  std::shared_ptr<Attempts> attempts_;
  bool checks_pages_;
};

}  // namespace

void RegisterFileTools(Registrar& on, std::function<Task<rules::Policy>(Host&)> policy_of,
                       const std::shared_ptr<Attempts>& attempts) {
  const auto tools =
      std::make_shared<const FileTools>(on.session(), std::move(policy_of), attempts);
  const bool is_first_edition = on.session().edition < 2;
  std::vector makers{is_first_edition ? FirstReadTool : ReadTool, WriteTool, EditTool, GlobTool,
                     GrepTool};
  if (!is_first_edition) makers.push_back(NotebookEditTool);
  on.ForgetStateAtClear("seen:");  // The model no longer knows what it has read.
  for (const auto make : makers) {
    Tool tool = make();
    tool.normalize = std::bind_front(&FileTools::Normalize, tools, tool.name);
    tool.run = std::bind_front(&FileTools::Run, tools, tool.name);
    tool.reattaches = attempts->reattaches();
    if (make == NotebookEditTool) {
      AddStandardTool(on, std::move(tool));
    } else {
      on.Tool(std::move(tool));
    }
  }
}

}  // namespace modrail::mods::workspace

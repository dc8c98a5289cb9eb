// Takes each file to its reader.

#include "engine/src/history/exchange.hpp"
#include "engine/src/history/import/readers.hpp"
#include "engine/src/history/import/thread_importer.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace engine {
namespace {

struct FileToImport {
  std::filesystem::path path;
  bool is_named = false;  // By the user, who then expects something of it.
  std::int64_t bytes = 0;
};

Result<void> ListFilesAt(const std::filesystem::path& path, std::vector<FileToImport>& files) {
  BOOST_OUTCOME_TRY(std::vector<std::filesystem::path> found, ListHistoryFiles(path));
  if (found.empty())
    return Error{ErrorCode::kNotFound, "there is no .jsonl file in " + path.string()};
  // Claude Code keeps a session's subagents in a folder beside its file.
  if (const auto beside = ListHistoryFiles(path.parent_path() / path.stem() / "subagents");
      beside && found.front() == path)
    found.insert(found.end(), beside.value().begin(), beside.value().end());
  for (const std::filesystem::path& file : found) {
    std::error_code unknown;  // As for a pipe.
    const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(file, unknown));
    files.push_back({file, file == path, unknown ? 0 : bytes});
  }
  return Ok();
}

std::unique_ptr<HistoryReader> ReaderFor(const Json& first_line,
                                         const std::filesystem::path& file) {
  if (BeginsCodexHistory(first_line)) return MakeCodexReader(file);
  return BeginsGeminiHistory(first_line) ? MakeGeminiReader(file) : MakeClaudeReader(file);
}

// Whether it is named as Codex or Gemini CLI name theirs, and yet does not begin as those do.
bool LacksHeader(const Json& first_line, const std::filesystem::path& file) {
  return BeginsWithAny(file.filename().native(), {"rollout-", "session-"}) &&
         !BeginsCodexHistory(first_line) && !BeginsGeminiHistory(first_line);
}

class FileImporter {
 public:
  FileImporter(EventStore& store, ImportReport& report)
      : store_(store), report_(report), threads_(store, report) {}

  Task<Result<void>> ImportFiles(const std::vector<FileToImport>& files) {
    for (const FileToImport& file : files) bytes_total_ += file.bytes;
    for (const FileToImport& file : files) {
      ++report_.files;
      BOOST_OUTCOME_CO_TRY(Tolerate(file.path, co_await ImportFile(file)));
      bytes_done_ += file.bytes;
    }
    for (const std::string& id : threads_.Parents()) {
      BOOST_OUTCOME_CO_TRY(Tolerate("the subagents of " + id, co_await threads_.Link(id)));
    }
    co_return Ok();
  }

 private:
  Result<void> Tolerate(const std::string& subject, const Result<void>& imported) {
    if (imported) return Ok();
    const ErrorCode code = imported.error().code;
    // These are no fault of the file, and the next would meet them too.
    if (code == ErrorCode::kLogFull || code == ErrorCode::kLogReadOnly) return imported;
    report_.problems.push_back(Concat(subject, ": ", imported.error().message));
    return Ok();
  }

  void ShowProgress(std::int64_t bytes_of_file) const {
    if (report_.on_progress)
      report_.on_progress(std::min(bytes_done_ + bytes_of_file, bytes_total_), bytes_total_);
  }

  Task<Result<void>> ImportFile(const FileToImport& file) {
    bool is_export = false;  // It is stored as it is read. For a history, reading is half the work.
    JsonLines lines(file.path, report_,
                    [&](std::int64_t bytes) { ShowProgress(is_export ? bytes : bytes / 2); });
    const std::int64_t broken_before = report_.broken_lines;
    std::optional<Json> first = lines.Next();
    if (lines.failure()) co_return *lines.failure();
    is_export = first && BeginsExport(*first);
    if (is_export) co_return co_await ImportExported(store_, *first, lines, report_);
    if (!first && report_.broken_lines > broken_before + 1)
      co_return Error{ErrorCode::kInvalidArgument,
                      "no line of it is a JSON object; it must be JSON Lines in UTF-8"};
    const bool begins_badly =
        first && (report_.broken_lines > broken_before || LacksHeader(*first, file.path));
    std::vector<Thread> threads = ReadThreads(std::move(first), lines, file);
    if (threads.empty() && begins_badly && !lines.failure())
      co_return Error{
          ErrorCode::kInvalidArgument,
          "its first line is damaged or missing, and without it no messages were found"};
    if (threads.empty() && file.is_named && !lines.failure())
      co_return Error{ErrorCode::kInvalidArgument,
                      "it holds no messages of Claude Code's, Codex's or Gemini CLI's, and is no "
                      "export"};
    const Result<void> added = co_await AddThreads(std::move(threads), file);
    co_return lines.failure() ? *lines.failure() : added;
  }

  std::vector<Thread> ReadThreads(std::optional<Json> line, JsonLines& lines,
                                  const FileToImport& file) {
    if (!line) return {};
    const auto reader = ReaderFor(*line, std::filesystem::absolute(file.path));
    // A record must have room for the depth of what a line holds.
    const JsonLimits limits{.bytes_max = kLineLimits.bytes_max,
                            .values_max = kLineLimits.values_max};
    for (; line; line = lines.Next()) {
      if (!CheckJson(*line, limits) || !reader->Add(*line)) ++report_.skipped_lines;
    }
    return reader->TakeThreads();
  }

  Task<Result<void>> AddThreads(std::vector<Thread> threads, const FileToImport& file) {
    if (!threads.empty()) ++report_.files_by_program[threads[0].program.value_or("claude")];
    for (std::int64_t done = 0; Thread & thread : threads) {
      BOOST_OUTCOME_CO_TRY(
          co_await threads_.Add(std::move(thread), std::filesystem::absolute(file.path)));
      ShowProgress((file.bytes + (file.bytes * ++done / std::ssize(threads))) / 2);
    }
    co_return Ok();
  }

  EventStore& store_;
  ImportReport& report_;
  ThreadImporter threads_;
  std::int64_t bytes_total_ = 0;
  std::int64_t bytes_done_ = 0;  // Of the files before this one.
};

}  // namespace
}  // namespace engine

Task<Result<void>> ImportAll(EventStore& store, std::vector<std::filesystem::path> paths,
                             ImportReport& report) {
  std::vector<engine::FileToImport> files;
  for (const std::filesystem::path& path : paths) {
    BOOST_OUTCOME_CO_TRY(engine::ListFilesAt(path, files));
  }
  std::set<std::string> listed;
  std::erase_if(files, [&](const auto& file) { return !listed.insert(file.path).second; });
  co_return co_await engine::FileImporter(store, report).ImportFiles(files);
}

Task<Result<void>> Import(EventStore& store, std::filesystem::path path, ImportReport& report) {
  return ImportAll(store, std::vector{std::move(path)}, report);
}

}  // namespace modrail

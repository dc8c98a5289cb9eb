#pragma once

// The host events that reach outside the engine. A mod serves each (Registrar::Serve), and the
// engine records it as an effect, which is safe to repeat unless `IsSafeToRepeat` says otherwise.
// A relative path starts at the agent's current directory. Files and programs are the runner's,
// unless `in_environment` asks for those of the environment that the tools act in.
//
// All are plain values, which own their contents and belong to no thread. If the process dies
// during an effect that is not safe to repeat, the resumed mod gets kOutcomeUnknown.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/events/classic.hpp"
#include "modrail/events/host_events.hpp"

namespace modrail {

enum class FileKind { kFile, kDir, kOther };
BOOST_DESCRIBE_ENUM(FileKind, kFile, kDir, kOther)

struct FileInfo {
  std::string name;
  FileKind kind = FileKind::kOther;
  std::int64_t size = 0;
  std::int64_t mtime_ms = 0;
  bool is_link = false;
  std::optional<std::string> real_path;
  std::optional<std::int64_t> version;  // From `fs.stat`. It is above 0, and changes with a write.
  MODRAIL_FIELDS(FileInfo, name, kind, size, mtime_ms, is_link, real_path, version)
};

struct FoundFile {
  std::string dir;
  std::string name;
  std::string content;
  MODRAIL_FIELDS(FoundFile, dir, name, content)
};

struct ProcessOutput {
  int exit_code = 0;  // Or 128 plus the signal that ended it.
  std::string out;
  std::string err;
  bool is_stdout_truncated = false;
  bool is_stderr_truncated = false;
  static constexpr std::array kJsonNames{JsonName{"out", "stdout"}, JsonName{"err", "stderr"}};
  MODRAIL_FIELDS(ProcessOutput, exit_code, out, err, is_stdout_truncated, is_stderr_truncated)
};

struct ProcessPiece {
  std::string stream;  // "stdout" or "stderr".
  std::string text;
  MODRAIL_FIELDS(ProcessPiece, stream, text)
};

struct ProcessNews {
  std::vector<ProcessPiece> pieces;
  std::optional<int> exit_code;    // Once it has ended; as in ProcessOutput.
  std::optional<bool> has_exited;  // A code above 128 is the program's own, and no signal.
  MODRAIL_FIELDS(ProcessNews, pieces, exit_code, has_exited)
};

using TextMap = std::map<std::string, std::string>;

struct Fetched {
  int status = 0;
  bool ok = false;
  TextMap headers;  // Names are in lower case.
  std::string text;
  MODRAIL_FIELDS(Fetched, status, ok, headers, text)
};

struct EnvValue {
  std::optional<std::string> text;
  std::optional<bool> is_public;  // As a path is. Any other is masked in all later records.
  MODRAIL_FIELDS(EnvValue, text, is_public)
};

// Reads up to 4 MiB of a file, as text or in base64.
struct FsRead {
  MODRAIL_HOST_EVENT("fs.read", std::string);
  static constexpr std::array kRewritable{"path"};
  std::string path;
  std::optional<bool> base64;
  std::optional<std::int64_t> offset;
  std::optional<std::int64_t> length;
  std::optional<bool> in_environment;
  MODRAIL_FIELDS(FsRead, origin, path, base64, offset, length, in_environment)
};

// Replaces a file, and makes its folders. It fails with kConflict unless the file is at
// `if_version`, where 0 stands for no file.
struct FsWrite {
  MODRAIL_HOST_EVENT("fs.write", Observed);
  static constexpr std::array kRewritable{"path", "text"};
  std::string path;
  std::string text;
  std::optional<bool> in_environment;
  std::optional<std::string> base64;  // Bytes, in the place of `text`.
  std::optional<std::int64_t> if_version;
  MODRAIL_FIELDS(FsWrite, origin, path, text, in_environment, base64, if_version)
  bool IsSafeToRepeat() const { return false; }
};

// Removes one of the runner's files, a link or an empty folder. `if_version` is as for `fs.write`.
struct FsRemove {
  MODRAIL_HOST_EVENT("fs.remove", Observed);
  static constexpr std::array kRewritable{"path"};
  std::string path;
  std::optional<std::int64_t> if_version;
  MODRAIL_FIELDS(FsRemove, origin, path, if_version)
  bool IsSafeToRepeat() const { return false; }
};

// Moves one of the runner's regular files, and makes the folders that it needs.
struct FsRename {
  MODRAIL_HOST_EVENT("fs.rename", Observed);
  static constexpr std::array kRewritable{"from", "to"};
  std::string from;
  std::string to;
  MODRAIL_FIELDS(FsRename, origin, from, to)
  bool IsSafeToRepeat() const { return false; }
};

// Copies one of the runner's regular files with its time, and makes the folders that it needs.
struct FsCopy {
  MODRAIL_HOST_EVENT("fs.copy", Observed);
  static constexpr std::array kRewritable{"from", "to"};
  std::string from;
  std::string to;
  MODRAIL_FIELDS(FsCopy, origin, from, to)
  bool IsSafeToRepeat() const { return false; }
};

// Whether there is anything at a path.
struct FsExists {
  MODRAIL_HOST_EVENT("fs.exists", bool);
  static constexpr std::array kRewritable{"path"};
  std::string path;
  std::optional<bool> in_environment;
  MODRAIL_FIELDS(FsExists, origin, path, in_environment)
};

// A folder's entries, by name. Links are not followed.
struct FsList {
  MODRAIL_HOST_EVENT("fs.list", std::vector<FileInfo>);
  static constexpr std::array kRewritable{"path"};
  std::optional<std::string> path;
  std::optional<bool> in_environment;
  MODRAIL_FIELDS(FsList, origin, path, in_environment)
};

// Describes what a path leads to.
struct FsStat {
  MODRAIL_HOST_EVENT("fs.stat", FileInfo);
  static constexpr std::array kRewritable{"path"};
  std::string path;
  std::optional<bool> in_environment;
  MODRAIL_FIELDS(FsStat, origin, path, in_environment)
};

// Reads the files with these names in `of` and each folder above it, the outermost first, but none
// from `below` upwards.
struct FsAncestors {
  MODRAIL_HOST_EVENT("fs.ancestors", std::vector<FoundFile>);
  std::vector<std::string> names;
  std::optional<std::string> of;
  std::optional<std::string> below;
  std::optional<bool> in_environment;
  MODRAIL_FIELDS(FsAncestors, origin, names, of, below, in_environment)
};

// Runs a program without a shell, for 30 s by default and 10 min at most. With `read_only`, it may
// run again after a crash, and in a backtest. Its trace keeps no values.
struct ProcessRun {
  MODRAIL_HOST_EVENT("process.run", ProcessOutput);
  static constexpr std::array kRewritable{"argv", "cwd", "env", "input", "timeout_ms"};
  static constexpr bool kBulky = true;
  std::vector<std::string> argv;
  std::optional<std::string> cwd;
  std::optional<TextMap> env;
  std::optional<std::string> input;
  std::optional<std::int64_t> timeout_ms;
  std::optional<bool> read_only;
  std::optional<bool> in_environment;
  std::vector<std::string> unset;  // Variables that it does not inherit.
  MODRAIL_FIELDS(ProcessRun, origin, argv, cwd, env, input, timeout_ms, read_only, in_environment,
                 unset)
  bool IsSafeToRepeat() const { return read_only == true; }
};

// Starts a program without a shell, and gives an id for `process.read`. It runs until it ends or is
// stopped, or the session is closed. Its trace keeps no values.
struct ProcessSpawn {
  MODRAIL_HOST_EVENT("process.spawn", std::string);
  static constexpr std::array kRewritable{"argv", "cwd", "env", "input"};
  static constexpr bool kBulky = true;
  std::vector<std::string> argv;
  std::optional<std::string> cwd;
  std::optional<TextMap> env;
  std::optional<std::string> input;
  std::vector<std::string> unset;  // Variables that it does not inherit.
  MODRAIL_FIELDS(ProcessSpawn, origin, argv, cwd, env, input, unset)
  bool IsSafeToRepeat() const { return false; }
};

// Waits for what a spawned program writes next, or for its end. Its trace keeps no values.
struct ProcessRead {
  MODRAIL_HOST_EVENT("process.read", ProcessNews);
  static constexpr bool kBulky = true;
  std::string id;
  MODRAIL_FIELDS(ProcessRead, origin, id)
};

// Kills a spawned program, and all that it started.
struct ProcessStop {
  MODRAIL_HOST_EVENT("process.stop", Observed);
  std::string id;
  MODRAIL_FIELDS(ProcessStop, origin, id)
};

// One request, for 30 s by default and 4 MiB at most. Credentials are masked, and its trace keeps
// no values.
struct HttpFetch {
  MODRAIL_HOST_EVENT("http.fetch", Fetched);
  static constexpr std::array kRewritable{"url", "headers", "body"};
  static constexpr bool kBulky = true;
  std::string url;
  std::optional<std::string> method;  // GET by default.
  std::optional<TextMap> headers;
  std::optional<std::string> body;
  std::optional<std::string> socket_path;  // A Unix socket, in the place of the URL's host.
  std::optional<std::int64_t> timeout_ms;
  std::optional<std::string> base64;  // Bytes, in the place of `body`.
  MODRAIL_FIELDS(HttpFetch, origin, url, method, headers, body, socket_path, timeout_ms, base64)
  bool IsSafeToRepeat() const { return !method || method == "GET" || method == "HEAD"; }
};

// An environment variable. The log keeps only a digest of it.
struct EnvGet {
  MODRAIL_HOST_EVENT("env.get", EnvValue);
  static constexpr bool kSealed = true;
  std::string name;
  MODRAIL_FIELDS(EnvGet, origin, name)
};

// Sets a variable for the session's later commands, hooks and programs, or without a value unsets
// it. The engine serves it, and it holds after a resume. Its trace keeps no values.
struct EnvSet {
  MODRAIL_HOST_EVENT("env.set", Observed);
  static constexpr std::array kRewritable{"value"};
  static constexpr bool kBulky = true;
  std::string name;
  std::optional<std::string> value;
  MODRAIL_FIELDS(EnvSet, origin, name, value)
};

// One reply of the session's model to the conversation and `prompt`, of which neither joins it. The
// engine serves it, and fails with kNotFound while the model has not replied yet.
struct ModelFork {
  MODRAIL_HOST_EVENT("model.fork", Reply);
  static constexpr std::array kRewritable{"prompt", "effort"};
  std::string prompt;
  std::optional<std::string> effort;  // By default the session's.
  std::optional<std::int64_t> max_tokens;
  std::optional<std::int64_t> timeout_ms;
  MODRAIL_FIELDS(ModelFork, origin, prompt, effort, max_tokens, timeout_ms)
};

// Asks the user to choose, and gives the label. It fails if there is nobody to ask.
struct UiAsk {
  MODRAIL_HOST_EVENT("ui.ask", std::string);
  static constexpr std::array kRewritable{"question", "options", "call"};
  std::string question;
  std::vector<std::string> options;
  std::optional<bool> multi_select;  // Several labels are joined by ", ".
  std::optional<std::string> header;
  // The mod for questions sets it. The question is then put by this extension call, whose
  // structured result is the value, as text.
  std::optional<ToolUse> call;
  MODRAIL_FIELDS(UiAsk, origin, question, options, multi_select, header, call)
};

// What the user has typed at the prompt, and not yet sent.
struct PromptDraft {
  std::string text;
  std::int64_t cursor = 0;  // In bytes.
  MODRAIL_FIELDS(PromptDraft, text, cursor)
};

// Gives what the user is typing. It fails outside the prompt loop.
struct PromptRead {
  MODRAIL_HOST_EVENT("prompt.read", PromptDraft);
  MODRAIL_FIELDS(PromptRead, origin)
};

// Puts text into the user's line, unsent, and gives the line. It fails outside the prompt loop.
struct PromptFill {
  MODRAIL_HOST_EVENT("prompt.fill", PromptDraft);
  static constexpr std::array kRewritable{"text", "mode"};
  std::string text;
  std::optional<std::string> mode;  // "append" or "insert". Otherwise it replaces what is there.
  MODRAIL_FIELDS(PromptFill, origin, text, mode)
};

// Has the terminal call for the user's attention. It fails outside the prompt loop.
struct UiNotify {
  MODRAIL_HOST_EVENT("ui.notify", Observed);
  static constexpr std::array kRewritable{"text", "title"};
  std::string text;
  std::optional<std::string> title;
  MODRAIL_FIELDS(UiNotify, origin, text, title)
};

// Has the prompt loop run one of its own commands, such as "exit", once no run is going on.
struct UiCommand {
  MODRAIL_HOST_EVENT("ui.command", Observed);
  std::string command;
  std::string args;
  MODRAIL_FIELDS(UiCommand, origin, command, args)
};

using SystemEvents =
    boost::mp11::mp_list<UiAsk, PromptRead, PromptFill, UiNotify, UiCommand, FsRead, FsWrite,
                         FsRemove, FsRename, FsCopy, FsExists, FsList, FsStat, FsAncestors,
                         ProcessRun, ProcessSpawn, ProcessRead, ProcessStop, HttpFetch, EnvGet,
                         EnvSet, ModelFork>;

}  // namespace modrail

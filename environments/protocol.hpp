#pragma once

// What can be asked of an environment. The local one takes these structs as they are, and an
// executor takes their JSON. None of them is stored.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "environments/files/sighting.hpp"
#include "environments/files/tree.hpp"
#include "environments/states/restore.hpp"
#include "environments/states/scanner.hpp"
#include "modrail/events/stations.hpp"
#include "platform/process.hpp"
#include "platform/variables.hpp"
#include "rules/policy.hpp"

namespace modrail::environments {

// It changes with any change to these structs that an executor of an earlier build would misread.
inline constexpr int kProtocolVersion = 1;

#define MODRAIL_REQUEST(method, ...)                  \
  static constexpr std::string_view kMethod = method; \
  using Answer = __VA_ARGS__

struct Done {
  MODRAIL_NO_FIELDS(Done)
};

struct Limits {
  std::optional<std::int64_t> memory_bytes;
  std::optional<double> cpus;
  std::optional<std::int64_t> time_ms;  // From now, for all commands together.
  MODRAIL_FIELDS(Limits, memory_bytes, cpus, time_ms)
};

struct Greeting {
  int version = 0;
  std::string instance;     // Names the executor's memory of requests, which a new place lacks.
  bool is_working = false;  // Whether a request that is done only once is still under way.
  MODRAIL_FIELDS(Greeting, version, instance, is_working)
};

// The first request on a connection.
struct Hello {
  MODRAIL_REQUEST("hello", Greeting);
  Limits limits;
  MODRAIL_FIELDS(Hello, limits)
};

// A program to start. What it leaves running belongs to its run.
struct Launch {
  std::vector<std::string> arguments;
  std::string directory;
  Variables variables;
  bool inherits = true;  // The variables of the process that serves it, but for `withheld`.
  std::vector<std::string> withheld;
  std::vector<std::string> secrets;  // To keep out of its output.
  std::string session;
  std::int64_t run = 0;
  MODRAIL_FIELDS(Launch, arguments, directory, variables, inherits, withheld, secrets, session, run)
};

struct RunProgram {
  MODRAIL_REQUEST("program.run", ProcessResult);
  Launch launch;
  std::optional<std::string> input;
  std::int64_t timeout_ms = 0;
  std::int64_t output_bytes_max = 0;  // For each of its two streams.
  MODRAIL_FIELDS(RunProgram, launch, input, timeout_ms, output_bytes_max)
};

struct ShellResult {
  bool is_directory_gone = false;  // Then nothing ran.
  int status = 0;
  bool timed_out = false;
  std::string output;
  std::optional<std::string> directory;      // Where it ended, if that is elsewhere.
  std::optional<std::string> output_file;    // Of one in the background.
  std::vector<std::string> notes;            // From the environment, for the model.
  std::optional<std::string> longer_output;  // Up to 4 MiB of it, if `output` is cut.
  MODRAIL_FIELDS(ShellResult, is_directory_gone, status, timed_out, output, directory, output_file,
                 notes, longer_output)
};

// A call of Bash. Its launch has no arguments.
struct RunShell {
  MODRAIL_REQUEST("shell.run", ShellResult);
  Launch launch;
  std::string prelude;
  std::string command;
  std::optional<std::int64_t> timeout_ms;  // Without one, it runs in the background.
  std::string scratch;                     // It is made if it is missing. It may be empty.
  std::optional<bool> is_watched;          // In the background, it keeps its lines for ReadShell.
  MODRAIL_FIELDS(RunShell, launch, prelude, command, timeout_ms, scratch, is_watched)
};

// The start and the end of what the session's latest call of Bash has printed so far; empty once it
// has ended. Like its result, it is not masked.
struct PeekAtShell {
  MODRAIL_REQUEST("shell.peek", std::string);
  std::string session;
  std::vector<std::string> secrets;
  MODRAIL_FIELDS(PeekAtShell, session, secrets)
};

// Waits for the end of a command in the background, and gives its status. Its id is the name of its
// output file. It can be sent again, and fails with kNotFound once the command has been forgotten.
struct AwaitShell {
  MODRAIL_REQUEST("shell.await", int);
  std::string session;
  std::string id;
  MODRAIL_FIELDS(AwaitShell, session, id)
};

struct ShellLines {
  std::string text;           // Whole lines, but at the command's end. It is masked.
  std::int64_t offset = 0;    // To go on from.
  std::int64_t skipped = 0;   // Bytes before `text` that came too fast to be kept.
  std::optional<int> status;  // Once it has ended.
  MODRAIL_FIELDS(ShellLines, text, offset, skipped, status)
};

// Waits, for `wait_ms` at most, for lines on the standard output of one that is watched, or for its
// end. All before `offset` is forgotten. It can be sent again, and fails as AwaitShell does.
struct ReadShell {
  MODRAIL_REQUEST("shell.read", ShellLines);
  std::string session;
  std::string id;
  std::int64_t offset = 0;
  std::int64_t wait_ms = 0;
  MODRAIL_FIELDS(ReadShell, session, id, offset, wait_ms)
};

// Kills such a command, with all that it has started. Its output stays.
struct KillShell {
  MODRAIL_REQUEST("shell.kill", Done);
  std::string session;
  std::string id;
  MODRAIL_FIELDS(KillShell, session, id)
};

// Kills what one run has left running, or one session, or all.
struct EndProcesses {
  MODRAIL_REQUEST("processes.end", Done);
  std::optional<std::string> session;
  std::optional<std::int64_t> run;
  MODRAIL_FIELDS(EndProcesses, session, run)
};

// Whether the executor may signal any other process. It means something only in a PID namespace.
struct FindProcesses {
  MODRAIL_REQUEST("processes.find", bool);
  MODRAIL_NO_FIELDS(FindProcesses)
};

// A program that is talked to while it runs, under an id that the caller chooses. The offsets
// count from the start of each stream, so these requests can be sent again.
struct StartPiped {
  MODRAIL_REQUEST("piped.start", Done);
  std::string id;
  Launch launch;
  MODRAIL_FIELDS(StartPiped, id, launch)
};

struct PipedOutput {
  std::string base64;
  std::optional<int> status;  // Once it has ended, and all was read.
  std::string errors;         // With the status.
  MODRAIL_FIELDS(PipedOutput, base64, status, errors)
};

// Waits for output from `offset` on. All before that is forgotten.
struct ReadPiped {
  MODRAIL_REQUEST("piped.read", PipedOutput);
  std::string id;
  std::int64_t offset = 0;
  MODRAIL_FIELDS(ReadPiped, id, offset)
};

struct WritePiped {
  MODRAIL_REQUEST("piped.write", Done);
  std::string id;
  std::int64_t offset = 0;
  std::string base64;  // Nothing closes its input.
  MODRAIL_FIELDS(WritePiped, id, offset, base64)
};

struct KillPiped {
  MODRAIL_REQUEST("piped.kill", Done);
  std::string id;
  MODRAIL_FIELDS(KillPiped, id)
};

// A policy as it is in this process, and as its form when it is sent.
struct CarriedPolicy {
  std::shared_ptr<const rules::Policy> here;
  Json form;
  MODRAIL_FIELDS(CarriedPolicy, form)
};

struct FileResult {
  std::optional<ToolResult> result;  // None if the path does not lead where the caller thought.
  std::string real_path;
  std::optional<Sighting> sighting;
  std::vector<std::string> notes;  // As for ShellResult.
  MODRAIL_FIELDS(FileResult, result, real_path, sighting, notes)
};

// A call of Read, Write, Edit, NotebookEdit, Glob or Grep.
struct UseFiles {
  MODRAIL_REQUEST("files.use", FileResult);
  std::string tool;
  Json input;
  std::string cwd;
  std::vector<std::string> log_files;
  std::vector<std::string> secrets;
  std::string real_path;  // Of the one file, as far as the caller knows. `knowledge` is of that.
  Knowledge knowledge;
  CarriedPolicy policy;  // For a search, if there is one.
  MODRAIL_FIELDS(UseFiles, tool, input, cwd, log_files, secrets, real_path, knowledge, policy)
};

// One of the host's calls on files.
template <class Event>
struct AccessFiles {
  MODRAIL_REQUEST(Event::kName, typename Event::Value);
  Event event;
  std::string cwd;
  std::vector<std::string> log_files;
  MODRAIL_FIELDS(AccessFiles, event, cwd, log_files)
};

// See rules::LookAtPaths.
struct LookAtPaths {
  MODRAIL_REQUEST("paths.look", rules::PathFacts);
  std::string tool;
  Json input;
  std::string cwd;
  std::string home;
  std::vector<std::string> more;
  std::string root;
  MODRAIL_FIELDS(LookAtPaths, tool, input, cwd, home, more, root)
};

// See rules::ObjectionWithinReach.
struct LookWithinReach {
  MODRAIL_REQUEST("reach.look", std::optional<std::string>);
  CarriedPolicy policy;
  ToolCheck call;
  MODRAIL_FIELDS(LookWithinReach, policy, call)
};

// See files/tree.hpp.
struct ListTree {
  MODRAIL_REQUEST("tree.list", TreeListing);
  std::string top;
  MODRAIL_FIELDS(ListTree, top)
};

struct ReadTree {
  MODRAIL_REQUEST("tree.read", std::vector<TreePiece>);
  std::string top;
  std::vector<TreePiece> pieces;
  MODRAIL_FIELDS(ReadTree, top, pieces)
};

struct WriteTree {
  MODRAIL_REQUEST("tree.write", Done);
  std::string top;
  std::vector<TreePiece> pieces;
  MODRAIL_FIELDS(WriteTree, top, pieces)
};

// What a new scanner starts from. See states/exclusions.hpp.
struct ScanSetup {
  std::vector<std::string> hidden;
  Json policy;                       // The form of one whose deny rules on reading count.
  std::vector<std::string> tracked;  // Escaped.
  std::string hints;
  std::string ignored_everywhere;  // The text of the user's own ignore file, escaped.
  MODRAIL_FIELDS(ScanSetup, hidden, policy, tracked, hints, ignored_everywhere)
};

// See states/scanner.hpp. Without a `setup` it goes on from the last scan of `top`, and fails with
// kNotFound unless that had the id `since`.
struct ScanFiles {
  MODRAIL_REQUEST("states.scan", Scan);
  std::string top;
  std::string id;
  std::string since;
  std::optional<ScanSetup> setup;
  std::optional<std::string> file;
  bool only_file = false;
  MODRAIL_FIELDS(ScanFiles, top, id, since, setup, file, only_file)
};

struct FileContent {
  std::optional<std::string> base64;  // None if it cannot be read.
  MODRAIL_FIELDS(FileContent, base64)
};

struct ReadContents {
  MODRAIL_REQUEST("states.read", std::vector<FileContent>);
  std::string top;
  std::vector<std::string> paths;  // Escaped, here and below.
  MODRAIL_FIELDS(ReadContents, top, paths)
};

// See states/restore.hpp.
struct RestoreFiles {
  MODRAIL_REQUEST("states.restore", std::vector<Unrestored>);
  std::string top;
  std::vector<Restoration> files;
  bool durably = false;
  MODRAIL_FIELDS(RestoreFiles, top, files, durably)
};

// Makes `to` a new folder with a copy of these paths of `from`, as far as they can be read. A link
// to a full path within `from` leads into the copy.
struct CopyPaths {
  MODRAIL_REQUEST("states.copy", Done);
  std::string from;
  std::string to;
  std::vector<std::string> paths;
  MODRAIL_FIELDS(CopyPaths, from, to, paths)
};

// An executor that outlives its connections is to exit once the last has ended.
struct Dismiss {
  MODRAIL_REQUEST("place.dismiss", Done);
  MODRAIL_NO_FIELDS(Dismiss)
};

// Makes a request happen at most once, however often it is sent.
struct Once {
  std::string id;        // Letters and digits. If it is empty, the request may be repeated.
  std::string instance;  // If the executor has another, it cannot know, and the outcome is unknown.
  MODRAIL_FIELDS(Once, id, instance)
};

// The parameters of each request in JSON-RPC.
struct Envelope {
  Json request;
  Once once;
  MODRAIL_FIELDS(Envelope, request, once)
};

// The `data` of an error in JSON-RPC.
struct Failure {
  Error error;
  MODRAIL_FIELDS(Failure, error)
};

// A notification. A connection that ends cancels its requests too, but for those done only once.
inline constexpr const char* kCancelMethod = "cancel";
inline constexpr const char* kPingMethod = "ping";

// An edit's result has the file twice, and a listing all of a tree.
inline constexpr JsonLimits kMessageLimits{
    .bytes_max = 256 * 1024 * 1024, .depth_max = 200, .values_max = 10'000'000};

// For RpcPeer. A line that is no JSON object is what a login script has printed.
Result<std::vector<Json>> ReadMessage(std::string_view line);

}  // namespace modrail::environments

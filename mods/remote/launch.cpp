#include "mods/remote/launch.hpp"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <host_files.hpp>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/schema.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::remote {
namespace {

// Room for the largest value, twice and in its envelope.
constexpr JsonLimits kMessageLimits{2 * JsonLimits().bytes_max, JsonLimits().depth_max + 20,
                                    2 * JsonLimits().values_max};
constexpr std::string_view kMessageStart = R"({"jsonrpc")";

std::vector<Json> PassOnPrint(std::string_view text) {
  if (!text.empty()) (void)!write(STDERR_FILENO, Concat(text, "\n").c_str(), text.size() + 1);
  return {};
}

// What is no message is a print, and one without a line break may stand before a message.
Result<std::vector<Json>> ReadModLine(RpcPeer& peer, std::string_view line) {
  auto parsed = ParseJson(line, kMessageLimits);
  const std::size_t start = line.find(kMessageStart);
  if (!parsed && start == 0) {
    peer.End("sent a message that cannot be read: " + parsed.error().message);
    return parsed.error();
  }
  if (!parsed && start != std::string_view::npos) {
    PassOnPrint(line.substr(0, start));
    parsed = ParseJson(line = line.substr(start), kMessageLimits);
  }
  if (!parsed || Member(parsed.value(), "jsonrpc") != "2.0") return PassOnPrint(line);
  // Of all messages, this alone has keys whose order matters.
  if (Member(Member(parsed.value(), "params"), "method") == "tool.register") {
    if (Result<Json> ordered = ParseSchema(line)) parsed = std::move(ordered);
  }
  std::vector<Json> messages;
  messages.push_back(std::move(parsed).value());
  return messages;
}

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 8> kNodeEndings{".ts", ".tsx", ".mts", ".cts",
                                                       ".js", ".jsx", ".mjs", ".cjs"};

// Node cannot move its own descriptors, and its stdout must not be the protocol's.
constexpr const char* kMoveStreams = R"(exec "$@" 3<&0 4>&1 </dev/null 1>&2)";

// In a folder that is named for their content, so that versions can run side by side.
Result<fs::path> UnpackHosts(const fs::path& cache) {
  if (cache.empty())
    return Error{ErrorCode::kInvalidArgument,
                 "script mods need a folder for their host; set HOME or XDG_CACHE_HOME"};
  std::string digest;
  for (const auto& [name, text] : kHostFiles) digest = ShortDigest({digest, name, text});
  const fs::path folder = cache / "hosts" / digest;
  for (const auto& [name, text] : kHostFiles) {
    if (std::error_code missing; fs::file_size(folder / name, missing) == text.size()) continue;
    BOOST_OUTCOME_TRY(ReplaceFile(folder / name, text, {}));
  }
  return folder;
}

// The program that `variable` names, or else `name`, as PATH has it.
Result<std::string> FindProgram(const char* name, const char* variable, const char* cure) {
  const std::string given = ProcessVariable(variable);
  const std::string wanted = given.empty() ? name : given;
  const std::string search = wanted.find('/') == std::string::npos ? ProcessVariable("PATH") : ".";
  for (const auto folder : absl::StrSplit(search, ':', absl::SkipEmpty())) {
    const fs::path path = fs::absolute(std::string(folder)) / wanted;
    if (access(path.c_str(), X_OK) == 0) return path.string();
  }
  return Error{ErrorCode::kNotFound, Concat("it needs ", wanted, ", which was not found; ", cure,
                                            ", or name it in ", variable)};
}

// The one that is installed with modrail goes before PATH's, which is often too old.
Result<std::string> FindEsbuild() {
  std::error_code ignored;
  const fs::path own =
      fs::read_symlink("/proc/self/exe", ignored).parent_path() / "modrail-esbuild";
  return FindProgram(access(own.c_str(), X_OK) == 0 ? own.c_str() : "esbuild", "MODRAIL_ESBUILD",
                     "install it (npm install -g esbuild)");
}

Result<std::vector<std::string>> ArgumentsForNode(const char* script, const fs::path& cache) {
  BOOST_OUTCOME_TRY(const std::string node,
                    FindProgram("node", "MODRAIL_NODE", "install Node.js 18 or later"));
  BOOST_OUTCOME_TRY(const std::string esbuild, FindEsbuild());
  BOOST_OUTCOME_TRY(const fs::path hosts, UnpackHosts(cache));
  return std::vector<std::string>{
      "/bin/sh", "-c", kMoveStreams, "sh", node, "--enable-source-maps", hosts / "node" / script,
      esbuild};
}

Result<std::vector<std::string>> ArgumentsFor(const ModFile& file) {
  const std::string ending = file.path.extension();
  if (ending == ".py") {
    BOOST_OUTCOME_TRY(const std::string python,
                      FindProgram("python3", "MODRAIL_PYTHON", "install Python 3.10 or later"));
    BOOST_OUTCOME_TRY(const fs::path hosts, UnpackHosts(file.cache));
    return std::vector<std::string>{python, "-B", hosts / "python/host.py"};
  }
  if (std::ranges::count(kNodeEndings, ending) != 0)
    return ArgumentsForNode("host.mjs", file.cache);
  if (access(file.path.c_str(), X_OK) == 0) return std::vector<std::string>{file.path};
  return Error{ErrorCode::kInvalidArgument,
               Concat(file.path.string(), " is no .so, .ts, .js or .py file, and no program",
                      ending == ".cpp" ? "; build it first" : "")};
}

}  // namespace

Result<Command> CommandFor(const ModFile& file, const SessionInfo& session) {
  BOOST_OUTCOME_TRY(std::vector<std::string> arguments, ArgumentsFor(file));
  return Command{std::move(arguments), DirectoryFor(file, session), file.environment};
}

Result<std::vector<std::string>> ArgumentsForTests(const fs::path& cache) {
  return ArgumentsForNode("test-host.mjs", cache);
}

fs::path DirectoryFor(const ModFile& file, const SessionInfo& session) {
  std::error_code missing;  // As the directory of a session from another machine is.
  return fs::is_directory(session.root, missing) ? session.root : file.root;
}

bool IsScript(const ModFile& file) {
  const std::string ending = file.path.extension();
  return ending == ".py" || std::ranges::count(kNodeEndings, ending) != 0;
}

RpcPeer::Protocol ModProtocol(std::function<void(RpcPeer&, Json)> listen) {
  return {kMessageLimits.bytes_max, ReadModLine, std::move(listen)};
}

}  // namespace modrail::mods::remote

std::string_view modrail::mods::TypesFile(std::string_view name) {
  const auto* found = std::ranges::find_if(kHostFiles, [name](const auto& file) {
    return file.first.substr(file.first.find('/') + 1) == name;
  });
  return found == std::end(kHostFiles) ? "" : found->second;
}

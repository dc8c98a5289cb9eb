#include "mods/workspace/workspace.hpp"

#include <climits>

#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/common/options.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods {
namespace workspace {
namespace {

namespace fs = std::filesystem;

fs::path Absolute(const std::string& path, const fs::path& cwd) {
  if (path.find('\0') != std::string::npos)
    throw std::invalid_argument("the path holds a NUL character");
  if (path.size() >= PATH_MAX) {
    throw std::invalid_argument(
        Concat("the path has ", path.size(), " bytes, and may have ", PATH_MAX - 1, " at most"));
  }
  const std::string home = ProcessVariable("HOME");
  const bool from_home = !home.empty() && (path == "~" || path.starts_with("~/"));
  return (from_home ? fs::path(home + path.substr(1)) : cwd / path).lexically_normal();
}

void MakeAbsolute(const char* key, Json& input, const fs::path& cwd) {
  if (input.contains(key)) input[key] = Absolute(StringMember(input, key), cwd).string();
}

using FileWork = std::function<Result<ToolResult>(const FileCall&)>;

Task<ToolResult> RunFileWork(const FileWork& work, Host& host, const ToolInvocation& invocation) {
  std::stop_source stop;
  const FileCall call{invocation.input, host.cwd(), host.session().log_files, stop.get_token(),
                      host.secrets()};
  Result<ToolResult> result =
      co_await RunBlocking([&] { return work(call); }, [&stop] { stop.request_stop(); });
  co_return result ? std::move(result).value() : ToolResult::Failure(result.error().message);
}

using SingleFileWork = std::function<Result<ToolResult>(const FileCall&, Knowledge&)>;

Task<ToolResult> RunOnSingleFile(const SingleFileWork& work, bool is_change, Host& host,
                                 const ToolInvocation& invocation) {
  const fs::path real_path =
      co_await RunBlocking([&] { return RealPath(StringMember(invocation.input, "file_path")); });
  SeenFile seen(host, real_path, is_change);
  Knowledge knowledge = co_await seen.Load();
  const FileWork bound = [&](const FileCall& call) { return work(call, knowledge); };
  ToolResult result = co_await RunFileWork(bound, host, invocation);
  co_await seen.Store(std::move(knowledge.sighting));
  co_return result;
}

Task<ToolResult> RunSearch(const SearchWork& work, const ScreenMaker& screens, Host& host,
                           const ToolInvocation& invocation) {
  Screen screen;
  if (screens) screen = co_await screens(host, host.cwd() / StringMember(invocation.input, "path"));
  const FileWork bound = [&](const FileCall& call) { return work(call, screen); };
  co_return co_await RunFileWork(bound, host, invocation);
}

}  // namespace

fs::path FileCall::PathAt(std::string_view key) const {
  const std::string& path = StringMember(input, key);
  return path.empty() ? cwd : fs::path(path);
}

std::size_t FileCall::CountAt(std::string_view key, std::size_t fallback) const {
  constexpr double kCountMax = 1e12;  // Keeps sums far from overflow.
  const Json& value = Member(input, key);
  return value.is_number() ? static_cast<std::size_t>(std::min(value.get<double>(), kCountMax))
                           : fallback;
}

Tool SingleFileTool(Tool tool, SingleFileWork work) {
  tool.normalize = std::bind_front(MakeAbsolute, "file_path");
  tool.run = std::bind_front(RunOnSingleFile, std::move(work), !tool.read_only);
  return tool;
}

Tool SearchTool(Tool tool, ScreenMaker screens, SearchWork work) {
  tool.normalize = std::bind_front(MakeAbsolute, "path");
  tool.run = std::bind_front(RunSearch, std::move(work), std::move(screens));
  return tool;
}

Json ObjectSchema(std::string_view properties, std::vector<std::string> required) {
  Json schema =
      ParseSchema(Concat(R"({"type": "object", "properties": )", properties, "}")).value();
  schema.update({{"required", std::move(required)}, {"additionalProperties", false}});
  return schema;
}

Mod MakeMod(Json options, ScreenMaker screens) {
  return {"workspace",
          [screens = std::move(screens)](Registrar& on, const Json& given) {
            RegisterBash(on, ReadOptions<Options>(given));
            for (const auto make : {ReadTool, WriteTool, EditTool}) on.Tool(make());
            for (const auto make : {GlobTool, GrepTool}) on.Tool(make(screens));
          },
          std::move(options)};
}

}  // namespace workspace

Mod Workspace(Json options) { return workspace::MakeMod(std::move(options), nullptr); }

}  // namespace modrail::mods

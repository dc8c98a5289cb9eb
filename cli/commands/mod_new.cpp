// `mod new`.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <fstream>

#include <template_files.hpp>

#include "cli/commands/flags.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

using Files = std::map<std::string, std::string>;

Result<void> CheckModName(const std::string& name) {
  static const std::set<std::string> taken{
      "agents", "anthropic",     "check",    "commands",  "context",     "engine",   "hooks",
      "mcp",    "models",        "modrail",  "openai",    "permissions", "scenario", "script",
      "system", "system_prompt", "terminal", "workspace", "all",         "clean",    "test"};
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  if (name.empty() || name.size() > 64 || !absl::ascii_isalpha(name[0]) ||
      !std::ranges::all_of(name, fits))
    return Error{ErrorCode::kInvalidArgument,
                 "a mod's name is up to 64 letters, digits, _ and -, beginning with a letter"};
  if (taken.contains(name) || name.starts_with("builtin-"))
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the name ", name, " is taken; choose another")};
  return Ok();
}

// Those of "any/" and of the language's own folder.
Files FilesFor(const std::string& name, const std::string& language) {
  const std::string loaded =
      language == "cpp" ? Concat("build/", name, ".so") : Concat(name, ".", language);
  std::error_code ignored;
  const std::string prefix =
      std::filesystem::canonical("/proc/self/exe", ignored).parent_path().parent_path();
  const auto filled = [&](std::string_view text) {
    return absl::StrReplaceAll(std::string(text), {{"MOD_FILE", loaded},
                                                   {"MOD_NAME", name},
                                                   {"MOD_PREFIX", prefix},
                                                   {"MOD_COMPILER", MODRAIL_COMPILER}});
  };
  Files files;
  for (const auto& [path, text] : kTemplateFiles) {
    if (path.starts_with("any/") || path.starts_with(language + "/"))
      files[filled(path.substr(path.find('/') + 1))] = filled(text);
  }
  if (const char* types = language == "ts" ? "modrail.d.ts" : "modrail.py"; language != "cpp")
    files[types] = mods::TypesFile(types);
  return files;
}

Task<Result<int>> NewModCommand(Arguments arguments) {
  const std::filesystem::path folder = std::filesystem::path(arguments.name + "/").parent_path();
  const std::string name = folder.filename();
  BOOST_OUTCOME_CO_TRY(CheckModName(name));
  std::error_code error;
  if (std::filesystem::exists(folder, error) &&
      !(std::filesystem::is_directory(folder, error) && std::filesystem::is_empty(folder, error)))
    co_return Error{ErrorCode::kAlreadyExists,
                    folder.string() + " exists already; choose another name"};
  std::vector<std::string> written;
  for (const auto& [file, text] : FilesFor(name, arguments.language)) {
    std::filesystem::create_directories((folder / file).parent_path(), error);
    if (!(std::ofstream(folder / file) << text << std::flush))
      co_return SystemError("cannot write " + (folder / file).string(), errno);
    written.push_back(folder / file);
  }
  if (arguments.json) {
    PrintJson({{"name", name}, {"files", written}});
    co_return kExitDone;
  }
  for (const std::string& file : written) PrintResult(Printable(file) + "\n");
  PrintDiagnostic(
      Concat("In that folder, test it with:\n",
             arguments.language == "cpp" ? "  cmake -B build && cmake --build build\n" : "",
             "  modrail mod test\n"));
  co_return kExitDone;
}

}  // namespace

void DefineModNew(CLI::App& app, Arguments& arguments) {
  CLI::App& mod = *app.add_subcommand("mod", "Start a mod, or test one")->require_subcommand(1);
  CLI::App& start = AddCommand(mod, arguments, "new", NewModCommand,
                               "Write a folder with a working mod and its test",
                               "Example:\n  modrail mod new guard --lang py");
  start.add_option("name", arguments.name, "The mod's name, and its folder's")->required();
  LimitTo({"cpp", "ts", "py"},
          start.add_option("--lang", arguments.language, "The language; ts by default"));
  start.add_flag("--json", arguments.json, "Print JSON");
}

}  // namespace modrail::cli

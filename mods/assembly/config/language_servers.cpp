// Finds the language servers of the settings and of the plugins.

#include <absl/strings/str_split.h>
#include <unistd.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {
namespace {

constexpr auto kLanguageServerKeys = std::to_array<std::string_view>(
    {"command", "args", "env", "extensionToLanguage", "transport", "initializationOptions",
     "settings", "workspaceFolder", "startupTimeout", "requestTimeout", "diagnosticsTimeout",
     "diagnostics", "restartOnCrash", "maxRestarts"});

void ReportLackingKeys(const Node& entry) {
  for (const auto& [key, value] : entry.Members()) {
    if (std::ranges::count(kLanguageServerKeys, key) != 0) continue;
    const auto meant = NearMiss(key, kLanguageServerKeys);
    value.Warn(meant ? Concat("is never read; write \"", *meant, "\"")
                     : "is not a key that modrail has for a language server, and is ignored");
  }
}

void ReadMilliseconds(const Node& node, std::chrono::milliseconds& into) {
  if (const auto given = node.Number(); given >= 1) {
    into = std::chrono::milliseconds(static_cast<std::int64_t>(std::min(*given, 1e9)));
  } else if (given) {
    node.Warn("is in milliseconds, and must be at least 1");
  }
}

void ReadPatience(const Node& entry, lsp::Server& server) {
  ReadMilliseconds(entry["startupTimeout"], server.start_timeout);
  ReadMilliseconds(entry["requestTimeout"], server.request_timeout);
  ReadMilliseconds(entry["diagnosticsTimeout"], server.diagnostics_timeout);
  if (const auto restarts = entry["maxRestarts"].Number())
    server.restarts_max = static_cast<int>(std::clamp(*restarts, 0.0, 1000.0));
  if (entry["restartOnCrash"].Boolean() == false) server.restarts_max = 0;
  server.gives_diagnostics = entry["diagnostics"].Boolean().value_or(true);
}

// Nothing if the entry is broken.
std::optional<lsp::Server> LanguageServerFrom(const Loaded& loaded, const Node& entry,
                                              const Plugin* plugin) {
  const Variables variables = VariablesOfServer(loaded, plugin);
  std::vector<std::string> unset;
  const auto expand = [&](const std::string& text) {
    return Expand(text, variables, true, &unset);
  };
  lsp::Server server{.file = entry.file(),
                     .initialization_options = entry["initializationOptions"].json(),
                     .settings = entry["settings"].json()};
  const std::size_t problems = entry.problem_count();
  server.command.arguments = {expand(entry["command"].String().value_or(""))};
  for (const std::string& argument : entry["args"].Strings())
    server.command.arguments.push_back(expand(argument));
  if (plugin != nullptr) server.command.environment = plugin->Exported();
  for (const auto& [key, value] : entry["env"].Texts())
    server.command.environment[key] = expand(value);
  for (const auto& [extension, language] : entry["extensionToLanguage"].Texts())
    server.languages[extension.starts_with('.') ? extension : "." + extension] = language;
  server.folder = expand(entry["workspaceFolder"].String().value_or(""));
  if (entry["transport"].String().value_or("stdio") != "stdio")
    entry["transport"].Warn("must be stdio, the only one that modrail has");
  if (server.command.arguments[0].empty() || server.languages.empty())
    entry.Warn(R"(needs a "command", and an "extensionToLanguage" such as {".go": "go"})");
  const bool is_broken = entry.problem_count() > problems;
  if (entry.json().is_object()) ReportLackingKeys(entry);
  if (is_broken) return std::nullopt;
  ReadPatience(entry, server);
  for (const std::string& variable : unset)
    entry.Warn(Concat("${", variable, "} is not set, and stays as text; set it"));
  return server;
}

// Another environment has other programs, which only a start can find.
bool LacksProgram(const Loaded& loaded, const std::string& program) {
  if (loaded.environment != environments::kLocal && loaded.environment != environments::kSandbox)
    return false;
  const auto runs = [&](const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(loaded.root / path, ignored) &&
           access((loaded.root / path).c_str(), X_OK) == 0;
  };
  if (program.find('/') != std::string::npos) return !runs(program);
  const std::vector<std::string> folders = absl::StrSplit(ProcessVariable("PATH"), ':');
  return std::ranges::none_of(folders, [&](const fs::path& each) { return runs(each / program); });
}

// Of two servers for one extension, or with one name, the first has it.
void AddLanguageServer(Loaded& loaded, const Node& entry, lsp::Server server) {
  for (const lsp::Server& other : loaded.language_servers) {
    if (other.name == server.name) return;
    for (const auto& [extension, language] : other.languages) {
      if (server.languages.erase(extension) == 0) continue;
      loaded.NoteOff(Concat("the language server ", server.name, " for ", extension), other.name,
                     server.file);
    }
  }
  if (server.languages.empty()) return;
  if (const std::string& program = server.command.arguments[0]; LacksProgram(loaded, program))
    entry["command"].Warn(Concat("the program ", program, " was not found; install it"));
  loaded.language_servers.push_back(std::move(server));
}

void ReadLanguageTable(Loaded& loaded, const Node& table, Layer layer, const Plugin* plugin) {
  for (const auto& [key, entry] : table.Members()) {
    std::optional<lsp::Server> server = LanguageServerFrom(loaded, entry, plugin);
    if (!server) continue;
    server->name = plugin != nullptr ? Concat(plugin->name, ":", key) : key;
    loaded.Distrust(layer, entry.file(), "language servers");
    AddLanguageServer(loaded, entry, std::move(*server));
  }
}

}  // namespace

void ReadLanguageServers(Loaded& loaded) {
  for (auto source = loaded.settings.rbegin(); source != loaded.settings.rend(); ++source)
    ReadLanguageTable(loaded, loaded.NodeOf(*source)["lspServers"], source->layer, nullptr);
  for (const Plugin& plugin : loaded.plugins) {
    loaded.ForEachPluginPart(plugin, "lspServers", ".lsp.json", [&](const Node& part) {
      ReadLanguageTable(loaded, part["lspServers"] ? part["lspServers"] : part, Layer::kUser,
                        &plugin);
    });
  }
}

}  // namespace modrail::mods::config

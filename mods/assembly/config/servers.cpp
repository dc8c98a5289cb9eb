// Finds the MCP servers, and leaves out those that may not start.

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/mcp/authorizer.hpp"
#include "mods/mcp/logins.hpp"
#include "platform/files.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::config {
namespace {

// Other clients count in seconds, and Claude Code ignores what looks like that.
constexpr double kCallTimeoutMinMs = 1000;

// With those that only describe a server, and those that have a warning of their own.
constexpr const char* kServerKeys =
    "type|command|args|env|url|headers|oauth|headersHelper|shareLogin|alwaysLoad|roots|timeout|"
    "contentOrigin|disabled|inEnvironment|(disabled|exclude|include)Tools|"
    "name|title|description|note|comment|[_$/].*";

std::chrono::milliseconds BoundedTimeout(double milliseconds) {
  return std::chrono::milliseconds(static_cast<std::int64_t>(std::min(milliseconds, 1e9)));
}

void TakeTimeout(const std::string& text, std::chrono::milliseconds& into) {
  if (double given = 0; absl::SimpleAtod(text, &given) && given >= 1) into = BoundedTimeout(given);
}

void ReadTimeouts(const Loaded& loaded, const Node& timeout, mcp::Server& server) {
  TakeTimeout(loaded.Variable("MCP_TIMEOUT"), server.start_timeout);
  TakeTimeout(loaded.Variable("MCP_TOOL_TIMEOUT"), server.call_timeout);
  if (const auto given = timeout.Number(); given >= kCallTimeoutMinMs) {
    server.call_timeout = BoundedTimeout(*given);
  } else if (given) {
    timeout.Warn("is in milliseconds, and is ignored below 1000; for a minute, write 60000");
  }
}

void ReportOtherKeys(const Node& entry, const char* known_keys) {
  const RE2 known(known_keys);
  for (const auto& [key, value] : entry.Members()) {
    if (!RE2::FullMatch(key, known)) value.Warn("is never read; see docs/mcp.md for the keys");
  }
}

mcp::OAuthOptions OAuthFrom(const Node& oauth,
                            const std::function<std::string(const std::string&)>& expand) {
  const auto text = [&](const char* key) { return expand(oauth[key].String().value_or("")); };
  mcp::OAuthOptions options{text("clientId"), text("clientMetadataUrl"),
                            text("authServerMetadataUrl")};
  options.scopes = oauth["scopes"].json().is_array() ? absl::StrJoin(oauth["scopes"].Strings(), " ")
                                                     : text("scopes");
  if (const auto port = oauth["callbackPort"].Number(); port >= 1 && port <= 65535) {
    options.callback_port = static_cast<int>(*port);
  } else if (port) {
    oauth["callbackPort"].Warn("must be from 1 to 65535");
  }
  ReportOtherKeys(oauth, "clientId|clientMetadataUrl|authServerMetadataUrl|scopes|callbackPort");
  return options;
}

void ReadAuthorization(const Node& entry, const Plugin* plugin, const fs::path& root,
                       const std::function<std::string(const std::string&)>& expand,
                       mcp::Server& server) {
  if (server.url.empty()) {
    for (const char* key : {"oauth", "headersHelper", "shareLogin"}) {
      if (entry[key]) entry[key].Warn(R"(is only for a server with a "url")");
    }
    return;
  }
  // An entry may leave its token to a variable that is not set.
  std::erase_if(server.headers, [](const auto& header) {
    static const RE2 blank(R"((?i)authorization:\s*(bearer\s*)?)");
    return RE2::FullMatch(Concat(header.first, ":", header.second), blank);
  });
  if (const auto helper = entry["headersHelper"].String()) {
    server.headers_helper = {{"/bin/sh", "-c", *helper},
                             plugin != nullptr ? plugin->root : root,
                             plugin != nullptr ? plugin->Exported() : Variables()};
    server.headers_helper.environment["CLAUDE_PROJECT_DIR"] = root;
  }
  if (!entry["oauth"]) return;
  server.oauth = OAuthFrom(entry["oauth"], expand);
  if (mcp::HasOwnToken(server))
    entry["oauth"].Warn(R"(is never used, since "headers" has an Authorization)");
}

// A server may take roots in the place of the folders in its arguments, and so reach further than
// it was meant to. What the arguments name in an environment cannot be seen from here.
bool MayBeGivenFolders(const Loaded& loaded, const mcp::Server& server) {
  static const RE2 flag(R"(^[\w-]+=)");
  const auto is_folder = [&](const std::string& path) {
    std::error_code ignored;
    return path.starts_with('~') ||
           (!path.empty() && fs::is_directory(loaded.root / path, ignored));
  };
  const auto may_be_folder = [&](std::string argument) {
    if (server.in_environment || is_folder(argument)) return true;
    RE2::Replace(&argument, flag, "");
    const std::vector<std::string> parts = absl::StrSplit(argument, absl::ByAnyChar(",:"));
    return is_folder(argument) || std::ranges::any_of(parts, is_folder);
  };
  const auto& words = server.command.arguments;
  return !words.empty() && std::any_of(words.begin() + 1, words.end(), may_be_folder);
}

// What the settings and the entry let the server see, and the model see of it.
void ReadReach(const Loaded& loaded, const Node& entry, mcp::Server& server) {
  // Under `serve` the project's folder is the operator's, and may hold the tokens and the log.
  const bool is_served = loaded.flags.workspaces.has_value();
  const bool is_apart =
      is_served && !server.in_environment && loaded.environment != environments::kLocal;
  server.withholds_login = entry["shareLogin"].Boolean() != true && is_served;
  if (entry["roots"].Boolean().value_or(!is_apart && !MayBeGivenFolders(loaded, server))) {
    server.roots = loaded.policy.additional_directories;
    server.roots.insert(server.roots.begin(), loaded.root);
  }
  const std::string search = loaded.Variable("ENABLE_TOOL_SEARCH");
  if (search == "true" || search == "1") server.loads_on_demand = true;
  if (search == "false" || search == "0" || entry["alwaysLoad"].Boolean() == true)
    server.loads_on_demand = false;
}

bool DeniesAllTools(const rules::Policy& policy, const std::string& server) {
  return std::ranges::any_of(policy.deny, [&](const rules::Rule& rule) {
    return rule.is_bare() && rule.MatchesCall(rules::ToolName(server, "-"), {});
  });
}

// Nothing if the entry is broken.
std::optional<mcp::Server> ServerFrom(const Loaded& loaded, const Node& entry,
                                      const Plugin* plugin) {
  const Variables variables = VariablesOfServer(loaded, plugin);
  std::vector<std::string> unset;
  const auto expand = [&](const std::string& text) {
    return Expand(text, variables, true, &unset);
  };

  const std::size_t problems = entry.problem_count();
  mcp::Server server{
      .file = entry.file(), .logins_file = mcp::LoginsFile(loaded.places.state), .env = loaded.env};
  const std::string type = entry["type"].String().value_or(entry["url"] ? "http" : "stdio");
  if (type == "stdio" && entry["command"]) {
    server.command.arguments = {expand(entry["command"].String().value_or(""))};
    for (const std::string& argument : entry["args"].Strings())
      server.command.arguments.push_back(expand(argument));
    server.command.directory = loaded.root;
    server.command.environment = plugin != nullptr ? plugin->Exported() : Variables();
    for (const auto& [key, value] : entry["env"].Texts())
      server.command.environment[key] = expand(value);
  } else if ((type == "http" || type == "streamable-http") && entry["url"]) {
    server.url = expand(entry["url"].String().value_or(""));
    for (const auto& [key, value] : entry["headers"].Texts()) server.headers[key] = expand(value);
  } else {
    entry.Warn(type == "sse" ? R"(uses the deprecated SSE transport; give its "http" address)"
                             : R"(needs a "command", or "type": "http" and a "url")");
  }
  server.in_environment = entry["inEnvironment"].Boolean().value_or(false);
  if (server.in_environment && !server.url.empty())
    entry["inEnvironment"].Warn("is only for a server that is started by a command");
  server.content_origin = entry["contentOrigin"].String().value_or(kExternalOrigin);
  if (server.content_origin != "local" && server.content_origin != "execution" &&
      server.content_origin != kExternalOrigin) {
    entry["contentOrigin"].Warn("must be local, execution or external");
  }
  if (entry.problem_count() > problems) return std::nullopt;
  ReadTimeouts(loaded, entry["timeout"], server);
  ReadAuthorization(entry, plugin, loaded.root, expand, server);
  ReadReach(loaded, entry, server);
  for (const char* key : {"disabledTools", "excludeTools", "includeTools"}) {
    if (!entry[key].json().empty())
      entry[key].Warn("is never read; write deny rules for the tools");
  }
  ReportOtherKeys(entry, kServerKeys);
  for (const std::string& variable : unset)
    entry.Warn(Concat("${", variable, "} is not set, and stays as text; set it"));
  return server;
}

class ServerReader {
 public:
  explicit ServerReader(Loaded& loaded) : loaded_(loaded) {}

  // Of two servers with one name the later wins, even if it may not start.
  void ReadAll(const Node& table, Layer layer, const Plugin* plugin = nullptr) {
    for (const auto& [key, entry] : table.Members()) {
      if (layer == Layer::kProject && plugin == nullptr && Lists("disabledMcpjsonServers", key))
        continue;
      std::optional<mcp::Server> server = ServerFrom(loaded_, entry, plugin);
      if (!server) continue;
      server->name = plugin != nullptr ? Concat("plugin_", plugin->name, "_", key) : key;
      if (plugin != nullptr) server->plugin = plugin->name;
      server->is_denied = DeniesAllTools(loaded_.policy, server->name);
      std::erase_if(loaded_.servers,
                    [&](const mcp::Server& other) { return other.name == server->name; });
      const std::string label = plugin != nullptr ? Concat("plugin:", plugin->name, ":", key) : key;
      if (const auto why =
              WhyOff(*server, label, entry, layer == Layer::kManaged || plugin != nullptr)) {
        loaded_.NoteOff("the MCP server " + label, *why, entry.file());
        continue;
      }
      loaded_.Distrust(layer, entry.file(), "MCP servers");
      loaded_.servers.push_back(std::move(*server));
    }
  }

  // `holder` may have the lists of servers that are switched off.
  void AddLists(const Json& holder) { holders_.push_back(&holder); }

 private:
  bool Lists(const char* key, const std::string& name) const {
    return std::ranges::any_of(holders_, [&](const Json* holder) {
      const Json& names = Member(*holder, key);
      return std::count(names.begin(), names.end(), name) != 0;
    });
  }

  std::optional<std::string> WhyOff(const mcp::Server& server, const std::string& label,
                                    const Node& entry, bool passes_lock) const {
    if (entry["disabled"].json() == true) return "its \"disabled\"";
    if (Lists("disabledMcpServers", label)) return "disabledMcpServers";
    if (!passes_lock && loaded_.limits.plugin_only.contains("mcp")) return kPluginOnlyKey;
    return loaded_.limits.servers.Forbids(server, label);
  }

  Loaded& loaded_;
  std::vector<const Json*> holders_;
};

// An administrator's file is the only source, if there is one.
bool ReadManagedServers(Loaded& loaded, ServerReader& reader) {
  const fs::path file = loaded.places.managed / "managed-mcp.json";
  const std::optional<Json> json =
      loaded.places.managed.empty() ? std::nullopt : ReadJsonFile(file, false, loaded.problems);
  if (!json) return false;
  reader.ReadAll(Node(*json, file, loaded.problems)["mcpServers"], Layer::kManaged);
  loaded.NoteOff("every other MCP server", "this file", file);
  if (!loaded.flags.mcp_configs.empty()) {
    loaded.problems.push_back({file, "", Problem::Level::kError,
                               "allows only its own MCP servers; leave out --mcp-config"});
  }
  return true;
}

void ReadUsualServers(Loaded& loaded, const Node& state, ServerReader& reader) {
  for (const Plugin& plugin : loaded.plugins) {
    loaded.ForEachPluginPart(plugin, "mcpServers", ".mcp.json", [&](const Node& part) {
      reader.ReadAll(part["mcpServers"] ? part["mcpServers"] : part, Layer::kUser, &plugin);
    });
  }
  reader.ReadAll(state["mcpServers"], Layer::kUser);
  for (const fs::path& folder : FoldersDownTo(loaded.root)) {
    const fs::path file = folder / ".mcp.json";
    const Json project = ReadJsonFile(file, false, loaded.problems).value_or(Json());
    reader.ReadAll(Node(project, file, loaded.problems)["mcpServers"], Layer::kProject);
  }
  reader.ReadAll(state["projects"][loaded.root]["mcpServers"], Layer::kUser);
  for (const std::string& argument : loaded.flags.mcp_configs) {
    const auto source = ReadArgument(argument, "--mcp-config", loaded.root, loaded.problems);
    if (!source) continue;
    const Node table = loaded.NodeOf(*source)["mcpServers"];
    if (!table) table.Warn(R"(is missing; write {"mcpServers": {"NAME": {...}}})");
    reader.ReadAll(table, Layer::kFlag);
  }
}

// Outside the working directories the file is not read unasked anyway.
void KeepLoginsPrivate(Loaded& loaded) {
  const fs::path file = mcp::LoginsFile(loaded.places.state);
  rules::Policy& policy = loaded.policy;
  if (std::error_code ignored; !policy.private_file.empty() || !fs::exists(file, ignored)) return;
  const auto holds_it = [&](const fs::path& each) {
    return IsWithin(RealPath(file), RealPath(each));
  };
  if (holds_it(loaded.root) || std::ranges::any_of(policy.additional_directories, holds_it))
    policy.private_file = RealPath(file);
}

}  // namespace

void ReadServers(Loaded& loaded) {
  KeepLoginsPrivate(loaded);
  const Places& places = loaded.places;
  const fs::path file = !places.claude_state.empty() || places.home.empty()
                            ? places.claude_state
                            : places.home / ".claude.json";
  std::vector<Problem> unreadable;
  const Json state = file.empty() ? Json() : ReadJsonFile(file, false, unreadable).value_or(Json());
  ServerReader reader(loaded);
  for (const Source& source : loaded.settings) reader.AddLists(source.json);
  for (const fs::path& folder :
       {loaded.root, RepositoryTop(loaded.root), MainCheckout(loaded.root)})
    reader.AddLists(Member(Member(state, "projects"), folder.native()));
  if (!ReadManagedServers(loaded, reader))
    ReadUsualServers(loaded, Node(state, file, loaded.problems), reader);
  // Claude Code keeps much else in this file, but it may switch off a server that would start.
  for (Problem& problem : unreadable) {
    if (loaded.servers.empty()) problem.severity = Problem::Level::kWarning;
    loaded.problems.push_back(std::move(problem));
  }
}

Variables VariablesOfServer(const Loaded& loaded, const Plugin* plugin) {
  Variables variables = plugin != nullptr ? plugin->Placeholders() : Variables();
  variables.insert(loaded.env.begin(), loaded.env.end());
  variables["CLAUDE_PROJECT_DIR"] = loaded.root;
  return variables;
}

}  // namespace modrail::mods::config

// Turns the configuration into the environment of one session.

#include <re2/re2.h>

#include "environments/remote/remote.hpp"
#include "environments/sandbox/reservation.hpp"
#include "environments/sandbox/sandbox.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/common/caches.hpp"
#include "mods/permissions/permissions.hpp"
#include "snapshots/store.hpp"

namespace modrail::mods::config {
namespace {

using Paths = environments::SandboxSettings::Paths;

void AddPaths(Paths& into, const auto& more) {
  for (const fs::path& each : more) {
    if (each.is_absolute()) into.push_back(each);
  }
}

// The scripts that a command of the runner's names. Changing one would be a way out.
void AddScripts(const Loaded& loaded, const std::string& command, Paths& into) {
  static const RE2 word(R"re("([^"]+)"|'([^']+)'|([^\s"';&|<>()]+))re");
  static const RE2 script(R"(\.(sh|bash|py|[cm]?[jt]s|rb|pl|php))");
  std::string text = command;
  RE2::GlobalReplace(&text, RE2(R"(\$\{?CLAUDE_PROJECT_DIR\}?)"), ".");
  RE2::GlobalReplace(&text, RE2(R"("\."/)"), "./");
  re2::StringPiece rest(text);
  std::error_code ignored;
  for (std::string first, second, bare; RE2::FindAndConsume(&rest, word, &first, &second, &bare);) {
    const fs::path path = (loaded.root / Concat(first, second, bare)).lexically_normal();
    if (fs::is_regular_file(path, ignored) &&
        (access(path.c_str(), X_OK) == 0 || RE2::FullMatch(path.extension().native(), script)))
      into.push_back(path);
  }
}

// What no environment shows. A project's own settings are there for git, unless they hold a secret.
Paths PrivateFiles(const Loaded& loaded) {
  const Places& places = loaded.places;
  Paths files = environments::UsualCredentials(places.home);
  AddPaths(files,
           Paths{places.claude, places.claude_state, places.home / ".claude.json", places.config,
                 places.cache, places.state, places.managed, loaded.policy.private_file});
  std::set<fs::path> settings;
  for (const Source& source : loaded.settings) settings.insert(source.file);
  for (const mcp::Server& server : loaded.servers) settings.insert(server.file);
  for (const fs::path& file : settings) {
    if (!file.is_absolute()) continue;
    const auto json = ReadSettingsFile(file);
    if (!IsWithin(file, loaded.root) || (json && !FindSecrets(json.value()).empty()))
      files.push_back(file);
  }
  return files;
}

// The log, and its snapshots.
Paths OwnFilesOf(const SessionInfo& session, const fs::path& state) {
  Paths files = session.log_files;
  AddPaths(files, Paths{snapshots::FolderOfStores(session.log_files, session.log_name, state)});
  return files;
}

// Gives each session its environment.
class Furnisher {
 public:
  explicit Furnisher(const Loaded& loaded)
      : root_(loaded.root),
        places_(loaded.places),
        workspaces_(loaded.flags.workspaces),
        environment_(loaded.environment),
        has_snapshots_(loaded.has_snapshots) {
    if (environment_ == environments::kLocal) return;
    options_ = loaded.environment_options;
    kinds_ = loaded.kinds;
    policy_ = loaded.policy;
    if (loaded.has_memory) memory_ = loaded.memory.layers;
    sandbox_ = loaded.sandbox;
    AddPaths(sandbox_.hidden, PrivateFiles(loaded));
    AddPaths(sandbox_.read_only, GuardFiles(loaded));
    for (const Plugin& plugin : loaded.plugins) {
      if (!workspaces_ || !IsWithin(root_, plugin.root)) sandbox_.readable.push_back(plugin.root);
    }
    for (const commands::SlashCommand& each : loaded.commands) {
      if (each.is_skill() && each.plugin.empty() && !IsWithin(each.folder, root_) &&
          !IsWithin(root_, RealPath(each.folder)))
        sandbox_.readable.emplace_back(each.folder);
    }
  }

  void operator()(const SessionInfo& session, Workplace& workplace) const {
    const fs::path folder = FolderOfTools(places_.cache, session);
    workplace.project = session.root;
    workplace.kind = environment_.substr(0, environment_.find(':'));
    workplace.environment = workplace.here = std::make_shared<environments::LocalEnvironment>(
        environments::Layout{environments::kLocal, session.root, places_.home,
                             folder.empty() ? folder : folder / "scratch"});
    workplace.containment = policy_.containment;
    // A replay asks nothing of it.
    if (workplace.is_local() || !session.is_recorded) return;
    const fs::path root = workspaces_ ? WorkspaceOf(session) : session.root;
    workplace.environment = workplace.kind == environments::kSandbox
                                ? SandboxFor(session, root, folder)
                                : RemoteFor(session, root);
    for (const MemoryLayer& layer : memory_) {
      const fs::path own = (root_ / LayerOf(layer, session.principal).path).lexically_normal();
      // There a command could put a link in the place of a memory.
      if (workplace.kind != environments::kSandbox || !IsWithin(own, root))
        workplace.memory_folders.push_back(own);
    }
  }

 private:
  std::vector<rules::Rule> RulesAt(const fs::path& root) const {
    return rules::Policy{.deny = sandbox_.rules, .root = policy_.root, .home = policy_.home}
        .MovedTo(root, policy_.home)
        .deny;
  }

  fs::path WorkspacesOf(const SessionInfo& session) const {
    return RealPath(workspaces_->empty()
                        ? places_.state / "workspaces" / ShortDigest({session.log_name})
                        : root_ / *workspaces_);
  }

  fs::path WorkspaceOf(const SessionInfo& session) const {
    if (workspaces_->empty() && places_.state.empty())
      throw std::invalid_argument("the workspaces need a folder; set HOME, or give --workspaces");
    // They are named as the principals' folders of memory are.
    const std::string& principal = session.principal;
    const fs::path folder =
        WorkspacesOf(session) /
        (principal.empty() ? "=" : fs::path(LayerOf({.path = "x"}, principal).path).filename());
    if (!session.log_name.empty()) MakePrivateFolder(folder).value();
    return folder;
  }

  void HideOtherPrincipals(const SessionInfo& session,
                           environments::SandboxSettings& settings) const {
    for (Paths* paths : {&settings.hidden, &settings.read_only}) {
      for (const fs::path& each : Paths(*paths)) {
        if (IsWithin(each, root_) && each != root_ && !IsWithin(settings.root, each))
          paths->push_back(settings.root / each.lexically_relative(root_));
      }
    }
    settings.hidden.push_back(WorkspacesOf(session));
    // It may hold what principals left there while they shared it.
    if (!IsWithin("/usr", root_)) settings.hidden.push_back(root_);
    for (const MemoryLayer& layer : memory_) {
      if (!layer.read_only)
        AddPaths(settings.hidden,
                 Paths{root_ / layer.path, (root_ / LayerOf(layer, "anyone").path).parent_path()});
    }
    settings.shares_repository = false;
  }

  std::shared_ptr<environments::Environment> SandboxFor(const SessionInfo& session,
                                                        const fs::path& root,
                                                        const fs::path& folder) const {
    environments::SandboxSettings settings = sandbox_;
    settings.root = root;
    settings.home = places_.home;
    settings.folder = folder;
    settings.rules = RulesAt(root);
    if (workspaces_) HideOtherPrincipals(session, settings);
    if (!workspaces_)
      AddPaths(settings.reserved, Paths{root / ".claude", root / ".modrail", root / ".mcp.json",
                                        places_.claude, places_.config});
    // If it appeared later, the sandbox would have to start again to cover it.
    if (has_snapshots_ && !session.log_files.empty())
      snapshots::MakeFolderOfStores(
          snapshots::FolderOfStores(session.log_files, session.log_name, places_.state));
    AddPaths(settings.hidden, OwnFilesOf(session, places_.state));
    return environments::MakeSandbox(std::move(settings));
  }

  std::shared_ptr<environments::Environment> RemoteFor(const SessionInfo& session,
                                                       const fs::path& root) const {
    std::set<fs::path> left_out;
    for (const Paths& paths : {sandbox_.hidden, OwnFilesOf(session, places_.state)}) {
      for (const fs::path& each : paths) left_out.insert(RealPath(each));
    }
    std::vector<std::pair<rules::Rule, Paths>> denied;
    for (const rules::Rule& rule : RulesAt(root)) {
      if (rule.tool() == "Read") denied.emplace_back(rule, rule.Tops(root));
    }
    const auto leaves_out = [left_out, denied,
                             worktrees = rules::Worktrees::Of(root)](const fs::path& path) {
      const auto is_left_out = [&](const fs::path& each) { return left_out.contains(each); };
      return is_left_out(path) || std::ranges::any_of(worktrees.OriginalsOf(path), is_left_out) ||
             (path.filename().native().starts_with('.') && environments::IsReservation(path)) ||
             std::ranges::any_of(denied, [&](const auto& each) {
               return each.first.MatchesPath(path, each.second, worktrees);
             });
    };
    // The session keeps its workplace, and so outlives this.
    return environments::MakeRemote({kinds_, environment_, options_, root, places_.Registry(),
                                     session.id, session.log_name,
                                     [&session] { return session.fingerprint; }, leaves_out});
  }

  fs::path root_;
  Places places_;
  std::optional<std::string> workspaces_;
  std::string environment_;
  bool has_snapshots_;
  Json options_;
  std::vector<environments::Kind> kinds_;
  rules::Policy policy_;
  std::vector<MemoryLayer> memory_;
  environments::SandboxSettings sandbox_;
};

}  // namespace

Paths GuardFiles(const Loaded& loaded) {
  Paths files;
  std::error_code ignored;
  for (const fs::path& each : loaded.policy.configuration_paths) {
    if (fs::is_regular_file(each, ignored)) files.push_back(each);
  }
  const auto add_words = [&](const std::vector<std::string>& words) {
    for (const std::string& word : words)
      AddScripts(loaded,
                 word.find('"') == std::string::npos ? Concat("\"", word, "\" ", word) : word,
                 files);
  };
  for (const hooks::Hook& hook : loaded.hooks.hooks) {
    if (!hook.in_environment) add_words(hook.arguments.value_or(std::vector{hook.command}));
  }
  for (const mcp::Server& server : loaded.servers) {
    if (!server.in_environment) add_words(server.command.arguments);
    if (!server.headers_helper.arguments.empty())
      add_words({server.headers_helper.arguments.back()});
  }
  for (const Plugin& plugin : loaded.plugins) {
    if (!IsWithin(loaded.root, plugin.root)) files.push_back(plugin.root);
  }
  return files;
}

std::function<snapshots::Site(const SessionInfo&)> SiteFinder(const Loaded& loaded) {
  Paths hidden = PrivateFiles(loaded);
  AddPaths(hidden, loaded.sandbox.hidden);
  rules::Policy denied{
      .deny = loaded.sandbox.rules, .root = loaded.policy.root, .home = loaded.policy.home};
  for (const auto* rules : {&loaded.policy.deny, &loaded.policy.ask})
    denied.deny.insert(denied.deny.end(), rules->begin(), rules->end());
  std::erase_if(denied.deny, [](const rules::Rule& rule) { return rule.tool() != "Read"; });
  return [hidden, denied, state = loaded.places.state](const SessionInfo& session) {
    const auto workplace = Workplace::Of(session);
    const bool is_here = workplace->is_local() || workplace->kind == environments::kSandbox;
    snapshots::Site site{is_here ? workplace->here : workplace->environment,
                         workplace->environment,
                         workplace->environment->Describe(),
                         {},
                         denied};
    if (is_here) site.hidden.assign(hidden.begin(), hidden.end());
    for (const fs::path& each : is_here ? OwnFilesOf(session, state) : Paths())
      site.hidden.push_back(each);
    if (workplace->kind != "ssh") site.checkout = site.layout.root;
    return site;
  };
}

workspace::Setup WorkspaceSetup(const Loaded& loaded) {
  workspace::Setup setup{.policy_of = std::bind_front(permissions::PolicyInForce, loaded.policy),
                         .environment = loaded.environment};
  if (loaded.flags.outer_agent.is_null()) {
    setup.furnish = [furnisher = std::make_shared<const Furnisher>(loaded)](
                        const SessionInfo& session, Workplace& workplace) {
      (*furnisher)(session, workplace);
    };
  }
  return setup;
}

}  // namespace modrail::mods::config

// Claude Code's key "sandbox", and the rules that feed it.

#include "environments/sandbox/survey.hpp"
#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "rules/path_judge.hpp"

namespace modrail::mods::config {
namespace {

using environments::SandboxSettings;

void CheckSandboxKeys(const Node& section, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : section.Members()) {
    if (std::ranges::count(known, key) != 0 || key.starts_with('_') || key.starts_with("//"))
      continue;
    if (const auto meant = NearMiss(key, known)) {
      value.Report(Concat("is never read; write \"", *meant, "\""));
    } else if (key.starts_with("den") || key.starts_with("block")) {
      value.Report("is a restriction that modrail's sandbox does not know");
    } else if (value.json() != false && value.json() != Json::array()) {
      value.Warn("has no effect in modrail's sandbox");
    }
  }
}

// Reads one layer's "sandbox". Lists add up, and a better layer's switch holds.
class SandboxReader {
 public:
  SandboxReader(Loaded& loaded, const Source& source, rules::Containment& containment)
      : loaded_(loaded), source_(source), settings_(loaded.sandbox), containment_(containment) {}

  void Read() {
    const Node top = loaded_.NodeOf(source_)["sandbox"].AsGuard();
    if (!top.json().is_object()) return;
    CheckSandboxKeys(top, {"enabled", "failIfUnavailable", "enableWeakerNestedSandbox",
                           "autoAllowBashIfSandboxed", "allowUnsandboxedCommands",
                           "excludedCommands", "filesystem", "network", "credentials"});
    if (top["failIfUnavailable"].json() == false)
      top["failIfUnavailable"].Warn(
          "is ignored: modrail never runs without a sandbox that was asked for");
    ReadSwitch(top["enableWeakerNestedSandbox"], settings_.keeps_host_proc);
    ReadSwitch(top["autoAllowBashIfSandboxed"], containment_.allows_by_itself);
    ReadSwitch(top["allowUnsandboxedCommands"], containment_.may_be_left);
    ReadExcluded(top["excludedCommands"]);
    ReadFilesystem(top["filesystem"]);
    ReadNetwork(top["network"]);
    ReadCredentials(top["credentials"]);
    ReadWhatIsHidden();
  }

  void ReadWhatIsHidden() {
    const Node top = loaded_.NodeOf(source_)["sandbox"].AsGuard();
    for (const Node& entry : top["filesystem"]["denyRead"].Elements())
      ReadDenial(entry, "Read", settings_.hidden);
    for (const Node& entry : top["credentials"]["files"].Elements())
      ReadDenial(entry["path"], "Read", settings_.hidden);
  }

 private:
  void NoteLoosening() {
    loaded_.Distrust(source_.layer, source_.file, "settings that open the sandbox");
  }

  // Each of these is looser when it is on.
  void ReadSwitch(const Node& node, bool& is_on) {
    const auto given = node.Boolean();
    if (given == true && !is_on) NoteLoosening();
    is_on = given.value_or(is_on);
  }

  bool IsLockedBy(const char* section, const char* key, const Node& node) const {
    const auto locks = [&](const Source& each) {
      return each.layer == Layer::kManaged &&
             Member(Member(Member(each.json, "sandbox"), section), key) == true;
    };
    if (source_.layer == Layer::kManaged || !node || std::ranges::none_of(loaded_.settings, locks))
      return false;
    node.Warn(Concat("is ignored, by the managed ", key));
    return true;
  }

  void ReadExcluded(const Node& list) {
    if (loaded_.flags.workspaces && !list.json().empty())
      return list.Warn("are ignored: on a server, no command leaves the sandbox");
    for (const Node& entry : list.AsGuard(false).Elements()) {
      std::string text = entry.String().value_or("");
      // A program's name alone stands for all its uses.
      if (!text.empty() && text.find_first_of(" *") == std::string::npos) text += " *";
      auto rule =
          rules::Rule::Parse(Concat("Bash(", text, ")"), rules::Stance::kPermits, {}, entry.file());
      if (!rule) entry.Warn(rule.error().message);
      if (rule) containment_.excluded.push_back(std::move(rule).value());
      NoteLoosening();
    }
  }

  // Unlike in a rule, "/x" is absolute. Empty if the entry is no path.
  fs::path PathOf(const Node& entry) const {
    std::string text = entry.String().value_or("");
    if (text.find_first_of(std::string("$\0", 2)) != std::string::npos ||
        (text.empty() && entry.json().is_string())) {
      entry.Report("is no path; variables are not expanded, so write ~/ for home");
      return {};
    }
    if (text == "~" || text.starts_with("~/")) text.replace(0, 1, loaded_.places.home);
    if (text.ends_with("/**")) text.resize(text.size() - 2);
    if (text.starts_with("//")) text.erase(0, 1);
    const fs::path base = source_.layer == Layer::kUser ? source_.origin : loaded_.root;
    return text.empty() ? fs::path() : (base / text / "").lexically_normal().parent_path();
  }

  static bool HasWildcards(const Node& entry) {
    std::string text = entry.json();
    if (text.ends_with("/**")) text.resize(text.size() - 3);
    return text.find_first_of("*?[") != std::string::npos;
  }

  void ReadOpenings(const Node& list, SandboxSettings::Paths& into) {
    for (const Node& entry : list.AsGuard(false).Elements()) {
      const fs::path path = PathOf(entry);
      if (path.empty()) continue;
      if (HasWildcards(entry)) {
        entry.Warn("is ignored: a path that is opened can have no wildcard");
      } else {
        into.push_back(path);
        NoteLoosening();
      }
    }
  }

  void ReadDenial(const Node& entry, const char* tool, SandboxSettings::Paths& into) {
    const fs::path path = PathOf(entry);
    if (path.empty()) return;
    if (!HasWildcards(entry)) return into.push_back(path);
    // As a rule of the project's, it moves with the project to a principal's workspace.
    const std::string pattern = IsWithin(path, loaded_.root)
                                    ? "/" + path.lexically_relative(loaded_.root).native()
                                    : "/" + path.native();
    auto rule =
        rules::Rule::Restore(Concat(tool, "(", pattern, ")"), rules::Stance::kRestricts,
                             {loaded_.root, loaded_.root, loaded_.policy.home}, entry.file());
    if (!rule) return entry.Report(rule.error().message);
    settings_.rules.push_back(std::move(rule).value());
  }

  void ReadFilesystem(const Node& section) {
    CheckSandboxKeys(
        section, {"allowWrite", "denyWrite", "denyRead", "allowRead", "allowManagedReadPathsOnly"});
    ReadOpenings(section["allowWrite"], settings_.writable);
    if (!IsLockedBy("filesystem", "allowManagedReadPathsOnly", section["allowRead"]))
      ReadOpenings(section["allowRead"], settings_.readable);

    for (const Node& entry : section["denyWrite"].Elements())
      ReadDenial(entry, "Edit", settings_.read_only);
  }

  static void ReadHosts(const Node& list, std::vector<std::string>& into) {
    for (const Node& entry : list.Elements()) {
      const auto text = entry.String();
      if (text && rules::ParseHost(*text)) into.push_back(*text);
      if (text && !rules::ParseHost(*text))
        entry.Report(
            "is no host; write it in ASCII, as example.com, *.example.com or example.com:443");
    }
  }

  void ReadPort(const Node& node, std::optional<int>& port) {
    const auto number = node.Number();
    if (!number) return;
    if (*number < 1 || *number > UINT16_MAX) return node.Report("must be a port, from 1 to 65535");
    port = static_cast<int>(*number);
    NoteLoosening();
  }

  void ReadNetwork(const Node& section) {
    // A command may always listen on the sandbox's own loopback.
    CheckSandboxKeys(
        section, {"allowedDomains", "deniedDomains", "strictAllowlist", "allowManagedDomainsOnly",
                  "allowAllUnixSockets", "httpProxyPort", "socksProxyPort", "allowLocalBinding"});
    rules::HostRules& hosts = containment_.hosts;
    const Node allowed = section["allowedDomains"].AsGuard(false);
    if (!IsLockedBy("network", "allowManagedDomainsOnly", allowed) && !allowed.json().empty()) {
      ReadHosts(allowed, hosts.allowed);
      NoteLoosening();
    }
    ReadHosts(section["deniedDomains"], hosts.denied);
    if (section["strictAllowlist"].Boolean() == true ||
        section["allowManagedDomainsOnly"].Boolean() == true)
      hosts.is_closed = true;
    ReadSwitch(section["allowAllUnixSockets"], settings_.allows_unix_sockets);
    ReadPort(section["httpProxyPort"], settings_.http_proxy_port);
    ReadPort(section["socksProxyPort"], settings_.socks_proxy_port);
  }

  void ReadCredentials(const Node& section) {
    CheckSandboxKeys(section, {"files", "envVars"});
    const auto warn_of_mask = [](const Node& entry) {
      if (entry["mode"].json() == "mask")
        entry["mode"].Warn("is taken as deny, since modrail's proxy does not look into TLS");
    };
    for (const Node& entry : section["files"].Elements()) {
      warn_of_mask(entry);
      if (!entry["path"]) entry.Report("needs a \"path\"");
    }
    for (const Node& entry : section["envVars"].Elements()) {
      warn_of_mask(entry);
      if (!entry["name"]) entry.Report("needs a \"name\"");
      settings_.hidden_variables.insert(entry["name"].String().value_or(""));
    }
  }

  Loaded& loaded_;
  const Source& source_;
  SandboxSettings& settings_;
  rules::Containment& containment_;
};

void TakeRestriction(Loaded& loaded, const rules::Rule& rule) {
  rules::Containment& containment = *loaded.policy.containment;
  if (rules::ParseHost(rule.domain())) containment.hosts.denied.push_back(rule.domain());
  if (!rule.is_path()) return;
  loaded.sandbox.rules.push_back(rule);
  containment.bound_rules.insert(rule.text());
}

void TakePermission(Loaded& loaded, const rules::Rule& rule, bool takes_hosts) {
  if (takes_hosts && rules::ParseHost(rule.domain()))
    loaded.policy.containment->hosts.allowed.push_back(rule.domain());
  if (rule.tool() != "Edit" || rule.has_wildcards()) return;
  for (const fs::path& top : rule.Tops(loaded.root)) {
    std::error_code ignored;
    if (!IsWithin(top, loaded.root) && !rules::IsProtected(top) && fs::is_directory(top, ignored))
      loaded.sandbox.writable.push_back(top);
  }
}

void WarnOfWideRules(Loaded& loaded) {
  for (const rules::Rule& rule : loaded.sandbox.rules) {
    const auto is_outside = [&](const fs::path& top) {
      return !IsWithin(top, loaded.root) && !IsWithin(top, RealPath(loaded.root));
    };
    if (!rule.has_wildcards() || rule.tool() != "Read" ||
        std::ranges::none_of(rule.Tops(loaded.root), is_outside))
      continue;
    loaded.problems.push_back({rule.source(), "", Problem::Level::kWarning,
                               Concat("outside the working directories, the sandbox hides what ",
                                      rule.text(), " matches only ", environments::kOutsideDepthMax,
                                      " folders deep, and as it is when the session opens")});
  }
}

}  // namespace

void ReadWhatCopiesLack(Loaded& loaded) {
  rules::Containment unused;
  for (const Source& source : loaded.settings)
    SandboxReader(loaded, source, unused).ReadWhatIsHidden();
  for (const auto* restrictions : {&loaded.policy.deny, &loaded.policy.ask})
    std::ranges::copy_if(*restrictions, std::back_inserter(loaded.sandbox.rules),
                         &rules::Rule::is_path);
}

void ReadSandbox(Loaded& loaded) {
  rules::Policy& policy = loaded.policy;
  rules::Containment& containment = policy.containment.emplace();
  bool takes_hosts = true;
  for (const Source& source : loaded.settings) {
    SandboxReader(loaded, source, containment).Read();
    if (Member(Member(Member(source.json, "sandbox"), "network"), "allowManagedDomainsOnly") ==
        true)
      takes_hosts = false;
  }
  // A principal approves their own calls.
  if (loaded.flags.workspaces) containment.may_be_left = false;
  for (const auto* restrictions : {&policy.deny, &policy.ask}) {
    for (const rules::Rule& rule : *restrictions) TakeRestriction(loaded, rule);
  }
  for (const rules::Rule& rule : policy.allow) TakePermission(loaded, rule, takes_hosts);
  WarnOfWideRules(loaded);
  SandboxSettings& settings = loaded.sandbox;
  settings.writable.insert(settings.writable.end(), policy.additional_directories.begin(),
                           policy.additional_directories.end());
  settings.hosts = containment.hosts;
  settings.may_be_left = settings.approves_own_addresses = containment.may_be_left;
  settings.env = loaded.env;
}

}  // namespace modrail::mods::config

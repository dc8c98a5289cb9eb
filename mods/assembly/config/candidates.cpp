// A configuration as the candidate of a backtest.
#include <absl/strings/str_join.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/engine/key.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/permissions/permissions.hpp"
#include "mods/remote/pool.hpp"
#include "platform/files.hpp"
#include "rules/path_judge.hpp"

namespace modrail::mods {
namespace config {
namespace {

// Every project has a settings.json and every plugin a hooks.json, so those need more to be the
// same.
bool HasSameName(const fs::path& left, const fs::path& right) {
  const std::string name = left.filename();
  if (name != right.filename()) return false;
  if (name == "hooks.json" || name == "plugin.json")
    return left.parent_path().parent_path().filename() ==
           right.parent_path().parent_path().filename();
  const bool is_layer = left.parent_path().filename().native().starts_with('.') ||
                        right.parent_path().filename().native().starts_with('.');
  return !is_layer || left == right;
}

// Whether the output of a hook's recorded `run` speaks for `verdict`. It goes by words, since a
// decision that is misplaced or is no valid JSON fails the hook, and so may have decided too.
bool Printed(const Json& run, Verdict verdict) {
  const auto has = [&](const char* word) {
    return StringMember(run, "stdout").find(word) != std::string::npos;
  };
  if (verdict == Verdict::kAsk) return has("\"ask\"") || has("\"defer\"");
  if (verdict != Verdict::kDeny) return has("\"updated");
  return has("\"deny\"") || has("\"block\"") || has("\"continue\"");
}

bool IsNamed(const Loaded& loaded, const std::string& owner) {
  const auto is_named_plugin = [&](const fs::path& path) {
    return std::ranges::any_of(loaded.flags.plugin_dirs, [&](const std::string& folder) {
      return IsWithin(RealPath(path), RealPath(loaded.root / folder));
    });
  };
  for (const ModFile& file : loaded.mod_files) {
    if (file.name != owner) continue;
    return is_named_plugin(file.path) ||
           std::ranges::any_of(loaded.flags.mods, [&](const std::string& path) {
             return RealPath(loaded.root / path) == RealPath(file.path);
           });
  }
  const auto is_named_file = [&](const Source& source) {
    return source.layer == Layer::kFlag &&
           (source.file == owner ||
            (owner.starts_with('/') && RealPath(source.file) == RealPath(owner)));
  };
  return std::ranges::any_of(loaded.settings, is_named_file) ||
         (owner.starts_with('/') && is_named_plugin(owner));
}

// It would run its mods for real, with the real log and store.
void SpareModrailHook(Loaded& loaded) {
  static const RE2 runs_modrail(R"((^|[\s/'"])modrail['"]?\s+hook(\s|$))");
  for (hooks::Hook& hook : loaded.hooks.hooks) {
    if (RE2::PartialMatch(hook.arguments ? absl::StrJoin(*hook.arguments, " ") : hook.command,
                          runs_modrail))
      hook.spared_because = "is modrail itself; name its mods with --mod";
  }
}

void SpareHooks(Loaded& loaded) {
  for (hooks::Hook& hook : loaded.hooks.hooks) {
    const bool is_projects = std::ranges::any_of(loaded.settings, [&](const Source& source) {
      return source.layer == Layer::kProject && source.file == hook.file;
    });
    if (!hook.event->gate && !IsNamed(loaded, hook.file) &&
        (NamesAGuard(loaded.flags) || !is_projects))
      hook.spared_because = "is run only if a flag names its file or its event";
  }
}

class Replacement {
 public:
  Replacement(const Loaded& loaded, std::vector<std::string> without, bool sets_mode)
      : without_(std::move(without)), sets_mode_(sets_mode) {
    for (const ModFile& file : loaded.mod_files) without_.push_back(file.name);
    for (const Source& source : loaded.settings) files_.emplace_back(source.file);
    for (const hooks::Hook& hook : loaded.hooks.hooks) {
      files_.emplace_back(hook.file);
      if (!hook.spared_because.empty())
        spared_.emplace(hook.file, Concat("classic.", hook.event->name));
    }
    std::erase_if(files_,
                  [](const fs::path& file) { return !file.is_absolute(); });  // A flag's text.
  }

  bool operator()(const Say& say, std::span<const Record> records) const {
    if (std::ranges::count(without_, say.by) != 0) return true;
    if (say.by == kHooksMod) return ReplacesHooks(say, records);
    if (say.by != kPermissionsMod) return false;
    const std::vector<std::string> files = rules::CitedFiles(say.reason);
    if (files.empty()) return sets_mode_;
    return std::ranges::any_of(files, [&](const std::string& file) { return ReplacesFile(file); });
  }

 private:
  bool ReplacesFile(const fs::path& file) const {
    return std::ranges::any_of(files_,
                               [&](const fs::path& own) { return HasSameName(own, file); }) ||
           std::ranges::any_of(without_, [&](const std::string& name) {
             std::error_code missing;
             const fs::path path = fs::weakly_canonical(fs::absolute(name, missing), missing);
             return name == file || name == file.filename() ||
                    path == fs::weakly_canonical(file, missing) ||
                    path == file.parent_path().parent_path() ||
                    name == file.parent_path().parent_path().filename();
           });
  }

  // The mod gives one answer for all its hooks, so their own output tells which had a part in it.
  bool ReplacesHooks(const Say& say, std::span<const Record> records) const {
    bool any = false;
    for (const Record& record : records) {
      const auto* effect = record.As<EffectFinished>();
      if (effect == nullptr || effect->kind != "hook") continue;
      const Json& run = effect->value;
      // The refusal for a hook that failed names its file.
      const bool blocked = Member(run, "exit_code") == 2 ||
                           say.reason.find(StringMember(run, "file")) != std::string::npos;
      if ((say.verdict != Verdict::kDeny || !blocked) && !Printed(run, say.verdict)) continue;
      const auto handler = Key(effect->key).handler();
      if (!ReplacesFile(StringMember(run, "file")) ||
          (handler && spared_.contains({StringMember(run, "file"), std::string(handler->event)})))
        return false;
      any = true;
    }
    return any;
  }

  std::vector<fs::path> files_;
  std::set<std::pair<std::string, std::string>> spared_;  // Files and events that are not run.
  std::vector<std::string> without_;
  bool sets_mode_;
};

environments::Layout RecordedLayout(const SessionState& state) {
  const auto of_mod = state.mod_state.find(kWorkspaceMod);
  if (of_mod == state.mod_state.end() || !of_mod->second.contains(kLayoutKey)) return {};
  const auto layout = FromJson<environments::Layout>(of_mod->second.at(kLayoutKey).value);
  return layout ? layout.value() : environments::Layout();
}

// A built-in mod's own handlers are not what is being tested. `listener` stands for them.
Mod Presented(Mod mod, Listener listener = {}) {
  mod.register_function = [own = std::move(mod.register_function), listener = std::move(listener)](
                              Registrar& on, const Json& options) {
    on.Declare(listener);
    own(on, options);
  };
  return mod;
}

// Rules about paths are about the project that the session ran in.
std::vector<Mod> CandidatesFor(Loaded loaded, const std::string& root,
                               const environments::Layout& layout) {
  for (Source& source : loaded.settings) {
    if (source.layer == Layer::kProject) source.origin = root;
  }
  loaded.root = root;
  loaded.policy = {};
  ReadRules(loaded);
  loaded.policy.rules_alone = !loaded.flags.permission_mode;
  if (!loaded.flags.permission_mode) loaded.policy.mode = rules::Mode::kDefault;
  loaded.sandbox = {};
  if (layout.kind == environments::kSandbox && loaded.flags.permission_mode) ReadSandbox(loaded);
  loaded.policy = Placed(loaded.policy, layout);
  std::vector<Mod> mods = LoadMods(loaded);
  const rules::Policy& policy = loaded.policy;
  // Without rules it could say nothing, and would still parse each command.
  if (!policy.deny.empty() || !policy.ask.empty() || !policy.rules_alone ||
      !policy.denied_by_command.empty()) {
    mods.push_back(
        Presented(permissions::MakeMod(policy, {}, nullptr),
                  {.pattern = std::string(ToolCheck::kName), .description = "the rules"}));
  }
  mods.push_back(hooks::MakeMod(loaded.hooks));
  for (Mod& mod : ServingMods(
           loaded, {.policy_of = std::bind_front(permissions::PolicyInForce, loaded.policy)}))
    mods.push_back(Presented(std::move(mod)));
  return mods;
}

}  // namespace
}  // namespace config

bool NamesAGuard(const ConfigurationFlags& flags) {
  return !flags.mods.empty() || !flags.settings.empty() || !flags.plugin_dirs.empty() ||
         !flags.disallowed_tools.empty() || !flags.allowed_tools.empty() || flags.permission_mode;
}

bool Configuration::IsNamedByFlag(const std::string& owner) const {
  return config::IsNamed(*loaded_, owner);
}

Result<BacktestOptions> Configuration::AsCandidate(bool trusted, std::vector<std::string> without,
                                                   std::shared_ptr<const StandIn> stand_in,
                                                   bool spares_hooks) const {
  BOOST_OUTCOME_TRY(ModsToReplay(trusted));
  const auto loaded = std::make_shared<config::Loaded>(*loaded_);
  if (spares_hooks) config::SpareHooks(*loaded);
  config::SpareModrailHook(*loaded);
  // Sessions of one project come in a row.
  struct Cache {
    std::string root;
    environments::Layout layout;
    std::vector<Mod> mods;
  };
  const auto last = std::make_shared<Cache>();
  const auto mods_for = [loaded, last, stand_in, pool = remote::MakePool()](
                            const std::string& root) -> Result<std::vector<Mod>> {
    if (last->mods.empty() || last->root != root) {
      *last = {root, last->layout, config::CandidatesFor(*loaded, root, last->layout)};
      remote::BorrowFrom(pool, last->mods);
    }
    if (!stand_in) return last->mods;
    std::vector<Mod> mods = last->mods;
    mods.push_back({"recorded-files", [stand_in](Registrar& on, const Json&) {
                      Workplace::Of(on.session())->stand_in = stand_in;
                    }});
    return mods;
  };
  const auto note_layout = [last](const SessionState& state) {
    if (auto layout = config::RecordedLayout(state); layout != last->layout)
      *last = {.layout = std::move(layout)};
  };
  return BacktestOptions{
      .mods_for = mods_for,
      .replaces = config::Replacement(*loaded, std::move(without),
                                      loaded_->flags.permission_mode.has_value()),
      .on_session = note_layout};
}

}  // namespace modrail::mods

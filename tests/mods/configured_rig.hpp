#pragma once

#include "modrail/mods/configuration.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {

// A Rig under the mods that configuration files give, with a scratch home and managed folder.
class ConfiguredRig : public Rig {
 public:
  ConfiguredRig() : own_mod_(runner_options.builtin_mods.at(0)) {
    flags.permission_mode = "bypassPermissions";
    flags.on_ask = "deny";
  }

  mods::Configuration Configuration() const {
    return mods::Configuration::Load(
        scratch.path(), flags,
        {home.path(), home / ".claude", home / "config", home / "cache", home / "managed"});
  }

  // Loads the files, with `settings` as the project's if it is given, for a new session.
  void Configure(const Json& settings = nullptr) {
    if (!settings.is_null()) scratch.Write(".claude/settings.json", settings.dump());
    runner_options.builtin_mods = Configuration().Mods(true, approver).value();
    runner_options.builtin_mods.push_back(own_mod_);
    session_options.id = "s" + std::to_string(++sessions_);
    replies.clear();
    requests.clear();
    fs::remove(scratch / "M");
  }

  // "severity path: message" for each problem.
  Strings Problems(const Json& settings = nullptr) const {
    if (!settings.is_null()) scratch.Write(".claude/settings.json", settings.dump());
    Strings lines;
    const mods::Configuration configuration = Configuration();
    for (const mods::Problem& each : configuration.problems()) {
      lines.push_back(std::string(EnumName(each.severity)) + " " + each.path + ": " + each.message);
    }
    return lines;
  }

  // Settings with these handlers on one event. A string stands for a command hook.
  static Json Hooks(const std::string& event, const std::vector<Json>& handlers,
                    const Json& matcher = "") {
    Json list = Json::array();
    for (Json handler : handlers) {
      if (handler.is_string()) handler = {{"command", handler}};
      handler.emplace("type", "command");
      list.push_back(std::move(handler));
    }
    return {{"hooks", {{event, Json::array({{{"matcher", matcher}, {"hooks", list}}})}}}};
  }

  // A command that prints this hookSpecificOutput.
  static std::string Prints(const std::string& event, Json specific) {
    specific["hookEventName"] = event;
    return "echo '" + Json{{"hookSpecificOutput", specific}}.dump() + "'";
  }
  static std::string Decides(const std::string& decision, const Json& reason = nullptr) {
    return Prints("PreToolUse",
                  {{"permissionDecision", decision}, {"permissionDecisionReason", reason}});
  }

  // What the model is told of this one call.
  std::string Try(std::string tool, Json input) {
    const std::string id = "call" + std::to_string(replies.size());
    Call(std::move(tool), std::move(input));
    return Told(id);
  }
  std::string Bash(const std::string& command) { return Try("Bash", {{"command", command}}); }

  std::string Notices() {
    std::string text;
    for (const NoticeLogged& notice : Logged<NoticeLogged>()) text += notice.text + "\n";
    for (const HandlerFailed& failed : Logged<HandlerFailed>())
      text += failed.sequel + ": " + failed.message + "\n";
    return text;
  }

  Scratch home;
  mods::ConfigurationFlags flags;
  mods::Approver approver;

 private:
  Mod own_mod_;
  int sessions_ = 0;
};

}  // namespace modrail::test

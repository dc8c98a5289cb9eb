#include "cli/commands/flags.hpp"

#include <absl/strings/str_join.h>

namespace modrail::cli {

void LimitTo(const std::vector<std::string>& words, CLI::Option* option) {
  option->check(CLI::IsMember(words).description(""))
      ->type_name("{" + absl::StrJoin(words, ",") + "}");
}

CLI::App& AddCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                     Performer perform, const std::string& description, const std::string& footer) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.footer(footer);
  command.callback([&arguments, name, perform = std::move(perform)] {
    arguments.command = name;
    arguments.perform = perform;
  });
  command
      .add_option("--log", arguments.log,
                  "The log, a file or postgres://...; by default MODRAIL_LOG, or else "
                  "modrail/log.db in XDG_STATE_HOME")
      ->type_name("FILE");
  return command;
}

void AddConfigurationFlags(CLI::App& command, Arguments& arguments) {
  mods::ConfigurationFlags& flags = arguments.flags;
  // Taken a value at a time: as a list, CLI11 would split "[a,b]" and swallow the prompt.
  const auto repeatable = [&](const char* flag, std::vector<std::string>& values, const char* type,
                              const char* description) {
    const auto take = [&values](const CLI::results_t& given) {
      values = given;
      return true;
    };
    command.add_option(flag, take, description)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->type_name(type);
  };
  repeatable("--settings", flags.settings, "FILE", "More settings, or their JSON text; repeatable");
  repeatable("--mod", flags.mods, "FILE", "A mod: .ts, .js, .py, .so, or a program; repeatable");
  repeatable("--plugin-dir", flags.plugin_dirs, "DIR", "A plugin's folder; repeatable");
  repeatable("--mcp-config", flags.mcp_configs, "FILE", "MCP servers, as in .mcp.json; repeatable");
  repeatable("--allowedTools,--allowed-tools", flags.allowed_tools, "RULES",
             "Allow rules, as in \"Edit,Bash(make *)\"");
  repeatable("--disallowedTools,--disallowed-tools", flags.disallowed_tools, "RULES", "Deny rules");
  command
      .add_option("--permission-mode", flags.permission_mode,
                  "How calls are judged where no rule decides")
      ->type_name("{default,acceptEdits,plan,dontAsk,bypassPermissions}");
  command.add_flag("--fail-closed", flags.fail_closed,
                   "A guarding hook or mod that fails blocks, unless it says otherwise");
  command.add_flag("--trust", arguments.trust,
                   "Use the project's own hooks, plugins, MCP servers and allow rules");
}

void AddEnvironmentFlag(CLI::App& command, Arguments& arguments) {
  command
      .add_option("--environment", arguments.flags.environment,
                  "Where the tools act: local, sandbox, container:IMAGE, k8s:IMAGE or "
                  "ssh:[USER@]HOST:DIR; a session remembers it")
      ->type_name("KIND");
}

CLI::App& AddSessionCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                            Performer perform, const std::string& description,
                            const std::string& example, bool needs_session) {
  CLI::App& command = AddCommand(app, arguments, name, std::move(perform), description,
                                 "Example:\n  modrail " + example);
  command
      .add_option("id", arguments.session_id,
                  needs_session ? "The session's id" : "Only this session")
      ->required(needs_session);
  command.add_flag("--json", arguments.json, "Print JSON");
  return command;
}

CLI::Option* AddRepeatable(CLI::App& command, const std::string& flag,
                           std::vector<std::string>& values, const std::string& description) {
  return command.add_option(flag, values, description + "; repeatable")->allow_extra_args(false);
}

CLI::App& AddJsonCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                         Performer perform, const std::string& description,
                         const std::string& example) {
  CLI::App& command = AddCommand(app, arguments, name, std::move(perform), description,
                                 "Example:\n  modrail " + example);
  command.add_flag("--json", arguments.json, "Print JSON");
  return command;
}

void AddFormat(CLI::App& command, Arguments& arguments, const std::string& format,
               const std::string& description) {
  command
      .add_flag_callback(
          "--" + format, [&arguments, format] { arguments.format = format; }, description)
      ->excludes("--json");
}

void AddSettings(CLI::App& command, Arguments& arguments) {
  AddRepeatable(command, "--settings", arguments.flags.settings,
                "More settings, or their JSON text")
      ->type_name("FILE");
}

void AddPrincipal(CLI::App& command, Arguments& arguments) {
  command.add_option("--principal", arguments.principal, "Those of this user of a server")
      ->type_name("NAME");
}

}  // namespace modrail::cli

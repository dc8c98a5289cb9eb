// The secrets that a configuration holds.

#include "modrail/events/secrets.hpp"

#include "modrail/base/codec.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/common/credentials.hpp"
#include "mods/mcp/logins.hpp"
#include "snapshots/bucket/bucket.hpp"

namespace modrail::mods {
namespace {

// Null for the name of a file.
Json InlineJson(const std::string& argument) {
  const std::size_t first = argument.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || argument[first] != '{') return nullptr;
  std::vector<Problem> told_elsewhere;
  const auto source = config::ReadArgument(argument, "", {}, told_elsewhere);
  return source ? source->json : Json();
}

}  // namespace

ConfigurationFlags WithoutSecrets(ConfigurationFlags flags) {
  for (auto* arguments : {&flags.settings, &flags.mcp_configs}) {
    for (std::string& argument : *arguments) {
      if (Json json = InlineJson(argument); MaskSecretsOf(json)) argument = DumpJson(json);
    }
  }
  return flags;
}

std::vector<std::string> config::SecretsOf(const Loaded& loaded) {
  std::vector<std::string> secrets;
  const auto add = [&](const Json& holder, Evidence enough = Evidence::kNamed) {
    std::ranges::move(FindSecrets(holder, enough), std::back_inserter(secrets));
  };
  for (const auto& [name, value] : ProviderKeysOfProcess()) {
    if (name.ends_with("HEADERS"))
      add(value, Evidence::kRandomLooks);
    else
      secrets.push_back(ProcessVariable(name.c_str()));
  }
  secrets.push_back(ProcessVariable("PGPASSWORD"));
  for (const auto& [name, value] : loaded.bucket ? snapshots::Bucket::Credentials() : Variables())
    secrets.push_back(value);
  add(ProcessVariable("MODRAIL_LOG"));
  add({{"env", loaded.env}});
  add(loaded.mod_options);
  for (const Plugin& plugin : loaded.plugins) add(plugin.option_values);
  for (const mcp::Server& server : loaded.servers) {
    add({{"url", server.url},
         {"headers", server.headers},
         {"command", server.headers_helper.arguments},
         {"args", server.command.arguments},
         {"env", server.command.environment}});
  }
  std::ranges::move(mcp::SecretsOfLogins(mcp::LoginsFile(loaded.places.state)),
                    std::back_inserter(secrets));
  for (const hooks::Hook& hook : loaded.hooks.hooks)
    add({{"command", hook.command}, {"url", hook.url}, {"headers", hook.headers}});
  for (const auto* arguments : {&loaded.flags.settings, &loaded.flags.mcp_configs}) {
    for (const std::string& argument : *arguments)
      add(InlineJson(argument), Evidence::kRandomLooks);
  }
  std::erase_if(secrets, IsPlaceholder);
  // The longest first, since one may be a part of another.
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

}  // namespace modrail::mods

#include "modrail/mods/builtin.hpp"
#include "mods/support/options.hpp"

namespace modrail::mods {
namespace permissions {
namespace {

struct Options {
  std::optional<std::string> mode;
  MODRAIL_FIELDS(Options, mode)
};

void Register(Registrar& on, const Json& options) {
  const std::string mode = ReadOptions<Options>(options).mode.value_or("default");
  if (mode == "bypassPermissions") return;
  if (mode != "default") {
    throw std::invalid_argument("the mode \"" + mode +
                                "\" is neither default nor bypassPermissions");
  }
  on.Veto([](const ToolCheck& call) -> std::optional<std::string> {
    if (call.read_only) return std::nullopt;
    return call.tool + " is not read-only, so it needs --permission-mode bypassPermissions";
  });
}

}  // namespace
}  // namespace permissions

Mod Permissions(Json options) { return {"permissions", permissions::Register, std::move(options)}; }

}  // namespace modrail::mods

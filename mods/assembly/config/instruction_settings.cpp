// Sets up the mod `builtin-instructions`.
#include "mods/assembly/config/markdown.hpp"

namespace modrail::mods::config {

void ReadInstructionSettings(Loaded& loaded) {
  instructions::Setup& setup = loaded.instructions;
  setup.managed = loaded.places.managed;
  setup.users = {loaded.places.claude, loaded.places.config};
  setup.top = RepositoryTop(loaded.root);
  setup.hidden.assign(loaded.sandbox.hidden.begin(), loaded.sandbox.hidden.end());
  setup.policy = loaded.policy;
  setup.paths_in = [](const std::string& text) { return PathsIn(ReadFrontMatter(text)); };
  for (const Source& source : loaded.settings) {
    for (const Node& entry : loaded.NodeOf(source)["claudeMdExcludes"].Elements()) {
      auto glob = Glob::Compile(entry.String().value_or(""), Glob::Braces::kAlternatives);
      if (glob) {
        setup.excluded.push_back(std::move(glob).value());
      } else {
        entry.Report(glob.error().message);
      }
    }
  }
}

void ListInstructions(const Loaded& loaded, std::vector<ActiveEntry>& active) {
  if (!loaded.flags.outer_agent.is_null()) return;
  for (const instructions::Listed& each : instructions::ListFiles(loaded.instructions)) {
    active.push_back(each.is_left_out
                         ? ActiveEntry{"off", "these instructions, as " + each.words, each.file}
                         : ActiveEntry{"instructions", each.words, each.file});
  }
}

}  // namespace modrail::mods::config

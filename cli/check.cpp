#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "cli/command.hpp"
#include "cli/project.hpp"
#include "cli/terminal.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

void PrintByFile(const std::vector<mods::ActiveEntry>& active) {
  std::vector<std::string> files;
  for (const mods::ActiveEntry& entry : active) {
    if (std::ranges::count(files, entry.file) == 0) files.push_back(entry.file);
  }
  for (const std::string& file : files) {
    PrintResult("From " + OneLine(file, 1000) + ":\n");
    for (const mods::ActiveEntry& entry : active) {
      if (entry.file == file)
        PrintResult(absl::StrFormat("  %-8s %s\n", entry.kind, OneLine(entry.text, 300)));
    }
  }
}

std::string Counted(std::int64_t count, const char* noun) {
  return Concat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

Task<Result<int>> CheckCommand(Arguments arguments) {
  const std::filesystem::path root = std::filesystem::current_path();
  const auto configuration = mods::Configuration::Load(root, Override({}, arguments).flags,
                                                       mods::Places::FromEnvironment());
  const std::vector<mods::ActiveEntry> active = configuration.Active();
  const std::vector<mods::Problem>& problems = configuration.problems();
  const auto hooks = std::ranges::count(active, "hook", &mods::ActiveEntry::kind);
  const auto errors =
      std::ranges::count(problems, mods::Problem::Level::kError, &mods::Problem::severity);
  const auto untrusted = arguments.trust || WasTrusted(root) ? std::vector<std::string>()
                                                             : configuration.needs_trust();
  if (arguments.json) {
    PrintJson({{"handlers", hooks},
               {"problems", ToJson(problems)},
               {"active", ToJson(active)},
               {"needs_trust", untrusted}});
  } else {
    PrintByFile(active);
    for (const mods::Problem& problem : problems) PrintResult(ProblemInWords(problem));
    if (!untrusted.empty())
      PrintResult(Printable(
          "Needs --trust, or a yes on a terminal, for: " + absl::StrJoin(untrusted, "; ") + "\n"));
    PrintResult(Concat(
        Counted(hooks, "hook"), ", ", Counted(std::ssize(problems) - errors, "warning"), ", ",
        Counted(errors, "error"), errors > 0 ? "; run would refuse to start\n" : "\n"));
  }
  co_return errors > 0 ? kExitUsage : kExitDone;
}

}  // namespace modrail::cli

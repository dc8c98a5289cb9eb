#include "cli/prices.hpp"

#include "cli/project.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {

Result<PriceTable> OwnPrices(const Arguments& arguments) {
  const auto configuration =
      LoadQuietly(std::filesystem::current_path(), Override({}, arguments).flags);
  for (const mods::Problem& problem : configuration.problems()) {
    if (!problem.path.empty() && !problem.path.starts_with("prices")) continue;
    PrintDiagnostic(ProblemInWords(problem));
    if (!problem.path.empty() || problem.severity == mods::Problem::Level::kError)
      return Error{ErrorCode::kInvalidArgument, "the prices in the settings cannot be read"};
  }
  return configuration.prices();
}

}  // namespace modrail::cli

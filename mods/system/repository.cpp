#include "mods/system/repository.hpp"

#include "mods/common/ask_git.hpp"

namespace modrail::mods::outer_world {

Task<Result<Repository>> FindRepository(std::filesystem::path folder) {
  Repository repository{co_await AskGit(folder, {"rev-parse", "--show-toplevel"})};
  if (repository.root.empty()) co_return repository;
  std::string remote = co_await OriginOfRepository(folder);
  if (!remote.empty()) repository.remote = std::move(remote);
  co_return repository;
}

}  // namespace modrail::mods::outer_world

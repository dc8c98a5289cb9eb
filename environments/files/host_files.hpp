#pragma once

// The work of the host's calls on files. Each blocks.

#include <filesystem>

#include "modrail/events/system_events.hpp"
#include "platform/files.hpp"

namespace modrail::environments {

inline constexpr std::size_t kValueBytesMax = 4 * 1024 * 1024;

// "`what` is larger than" that.
Error TooLarge(std::string_view what);

Result<std::string> Access(const FsRead& read, const std::filesystem::path& cwd,
                           ForbiddenFiles forbidden);
Result<Observed> Access(const FsWrite& write, const std::filesystem::path& cwd,
                        ForbiddenFiles forbidden);
Result<Observed> Access(const FsRemove& asked, const std::filesystem::path& cwd,
                        ForbiddenFiles forbidden);
Result<Observed> Access(const FsRename& asked, const std::filesystem::path& cwd,
                        ForbiddenFiles forbidden);
Result<Observed> Access(const FsCopy& asked, const std::filesystem::path& cwd,
                        ForbiddenFiles forbidden);
Result<bool> Access(const FsExists& exists, const std::filesystem::path& cwd,
                    ForbiddenFiles forbidden);
Result<FileInfo> Access(const FsStat& asked, const std::filesystem::path& cwd,
                        ForbiddenFiles forbidden);
Result<std::vector<FileInfo>> Access(const FsList& list, const std::filesystem::path& cwd,
                                     ForbiddenFiles forbidden);
Result<std::vector<FoundFile>> Access(const FsAncestors& search, const std::filesystem::path& cwd,
                                      ForbiddenFiles forbidden);

}  // namespace modrail::environments

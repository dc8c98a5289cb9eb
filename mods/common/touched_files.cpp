#include "mods/common/touched_files.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"
#include "platform/files.hpp"
#include "platform/glob.hpp"

namespace modrail::mods {
namespace {

std::vector<Glob> GlobsOfPattern(std::string pattern) {
  while (pattern.ends_with('/')) pattern.pop_back();
  if (pattern.find('/') == std::string::npos) pattern.insert(0, "**/");
  if (pattern.starts_with("./") || pattern.starts_with('/'))
    pattern.erase(0, pattern.find('/') + 1);
  std::vector<Glob> globs;
  for (const std::string& each : {pattern, pattern + "/**"}) {
    if (auto glob = Glob::Compile(each, Glob::Braces::kAlternatives))
      globs.push_back(std::move(glob).value());
  }
  return globs;
}

}  // namespace

std::set<std::filesystem::path> TouchedFiles(const Host& host, const PostToolBatch& batch) {
  const std::filesystem::path root = Workplace::Of(host.session())->RootFor(host.session());
  std::set<std::filesystem::path> files;
  for (const auto& call : batch.tool_calls) {
    if (call.tool != "Read" && rules::WrittenPathKey(call.tool).empty()) continue;
    const auto path = (host.cwd() / PathOfCall(call.input)).lexically_normal();
    if (IsWithin(path, root)) files.insert(path.lexically_relative(root));
  }
  return files;
}

std::vector<std::filesystem::path> NewFolders(const std::set<std::filesystem::path>& files,
                                              std::set<std::filesystem::path>& known) {
  constexpr int kFolderDepthMax = 64;
  std::vector<std::filesystem::path> folders;
  for (const std::filesystem::path& file : files) {
    std::filesystem::path folder;
    for (int depth = 0; const std::filesystem::path& part : file.parent_path()) {
      if (++depth > kFolderDepthMax) break;
      folder /= part;
      if (known.insert(folder).second) folders.push_back(folder);
    }
  }
  return folders;
}

bool CoversAny(const std::vector<std::string>& patterns, const std::filesystem::path& base,
               const std::set<std::filesystem::path>& files, const std::filesystem::path& root) {
  std::set<std::string> covered;
  for (const std::string& pattern : patterns) {
    const bool excepts = pattern.starts_with('!');
    for (const Glob& glob : GlobsOfPattern(pattern.substr(excepts ? 1 : 0))) {
      for (const std::filesystem::path& file : files) {
        const std::string relative = (root / file).lexically_relative(base);
        if (relative.starts_with("../") || !glob.Matches(relative)) continue;
        if (excepts) {
          covered.erase(relative);
        } else {
          covered.insert(relative);
        }
      }
    }
  }
  return !covered.empty();
}

}  // namespace modrail::mods

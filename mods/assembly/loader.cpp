#include <dlfcn.h>

#include <filesystem>

#include "modrail/base/text.hpp"
#include "modrail/mod.hpp"
#include "modrail/mods/mod_file.hpp"
#include "mods/remote/proxy.hpp"
#include "platform/files.hpp"

namespace modrail::mods {
namespace {

constexpr std::size_t kObjectBytesMax = 1024 * 1024 * 1024;
constexpr std::size_t kStampBytesMax = 400;

// Before loading, which for another version would fail on some symbol, or run code that cannot
// work.
Result<void> CheckStamp(const std::filesystem::path& path, ForbiddenFiles forbidden) {
  constexpr std::string_view kMarker = MODRAIL_STAMP_MARKER;
  BOOST_OUTCOME_TRY(const std::string bytes, ReadFile(path, kObjectBytesMax, forbidden));
  const std::size_t at = bytes.find(kMarker);
  if (at == std::string::npos)
    return Error{
        ErrorCode::kMiswired,
        Concat(path.string(), " is no modrail mod; its source needs MODRAIL_EXPORT_MOD(Register)")};
  const std::string_view stamp = bytes.c_str() + at + kMarker.size();
  if (stamp == MODRAIL_BUILD_STAMP) return Ok();
  return Error{
      ErrorCode::kMiswired,
      Concat(path.string(), " was built for ", Abbreviate(stamp, kStampBytesMax),
             "; this program is " MODRAIL_BUILD_STAMP ". Rebuild the mod against this one")};
}

// It blocks. The object stays loaded for good, since its handlers' code may outlast any session.
Result<RegisterFunction> OpenSharedObject(const std::filesystem::path& path,
                                          ForbiddenFiles forbidden) {
  void* object = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (object == nullptr) {
    BOOST_OUTCOME_TRY(CheckStamp(path, forbidden));
    object = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  void* function = object == nullptr ? nullptr : dlsym(object, "ModrailModRegister");
  if (function == nullptr)
    return Error{ErrorCode::kMiswired, Concat("cannot load it: ", dlerror())};
  return RegisterFunction(reinterpret_cast<void (*)(Registrar&, const Json&)>(function));
}

}  // namespace

std::string NameOfMod(const std::filesystem::path& path) {
  std::string stem = path.stem();
  if (stem != "index" && stem != "register" && stem != "main" && stem != "mod") return stem;
  std::filesystem::path folder = path.parent_path();
  while (folder.filename() == "hooks" || folder.filename() == "src" || folder.filename() == "build")
    folder = folder.parent_path();
  return folder.filename().empty() ? stem : folder.filename().string();
}

Mod LoadMod(ModFile file) {
  if (file.name.empty()) file.name = NameOfMod(file.path);
  if (file.root.empty()) file.root = file.path.parent_path();
  const auto load = [file](const SessionInfo& session, const Json& options) {
    if (file.path.extension() != ".so") return remote::Load(file, session, options);
    return RunBlocking([path = file.path, forbidden = session.log_files] {
      return OpenSharedObject(path, forbidden);
    });
  };
  return {.name = file.name,
          .options = file.options,
          .load = load,
          .tier = file.tier,
          .recorded_options = file.recorded_options};
}

}  // namespace modrail::mods

// What `check` says of the instructions.
#include <absl/strings/str_join.h>

#include <set>

#include "modrail/base/text.hpp"
#include "mods/instructions/document.hpp"
#include "mods/instructions/finding.hpp"
#include "platform/files.hpp"

namespace modrail::mods::instructions {
namespace {

Result<Document> ReadToList(const Setup& setup, const Found& found) {
  if (found.refusal) return Error{ErrorCode::kRefused, *found.refusal};
  if (found.place.hops > kImportHopsMax)
    return Error{ErrorCode::kTooLarge, Concat("imports go ", kImportHopsMax, " deep at most")};
  BOOST_OUTCOME_TRY(const std::string bytes, ReadFile(found.real, kFileBytesMax, {}));
  return ParseDocument(setup, bytes, std::filesystem::path(found.real).parent_path());
}

std::string RoleInWords(const Place& place, const Document& document) {
  if (place.hops > 0) return "imported";
  return Concat("of the ", place.owner, document.paths.empty() ? "" : ", for ",
                absl::StrJoin(document.paths, ", "));
}

void ListInto(const Setup& setup, const std::vector<Place>& places, std::set<std::string>& seen,
              std::vector<Listed>& all) {
  for (const Found& found : FindHere(setup, places)) {
    if (!seen.insert(found.real).second) continue;
    const Result<Document> document = ReadToList(setup, found);
    if (!document) {
      all.push_back({found.place.path, document.error().message, true});
      continue;
    }
    all.push_back({found.place.path, RoleInWords(found.place, document.value())});
    ListInto(setup, PlacesOfImports(found.place, document.value().imports), seen, all);
  }
}

}  // namespace

std::vector<Listed> ListFiles(const Setup& setup) {
  std::set<std::string> seen;
  std::vector<Listed> all;
  ListInto(setup, PlacesAtStart(setup), seen, all);
  return all;
}

std::vector<Listed> ListFilesIn(const Setup& setup, const std::filesystem::path& folder) {
  std::set<std::string> seen;
  std::vector<Listed> all;
  ListInto(setup, PlacesInFolder(folder, {.owner = "project", .is_judged = true}), seen, all);
  return all;
}

}  // namespace modrail::mods::instructions

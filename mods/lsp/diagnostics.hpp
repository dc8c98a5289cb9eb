#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "mods/lsp/client.hpp"

namespace modrail::mods::lsp {

// Which errors and warnings one conversation has been told of.
class DiagnosticNews {
 public:
  // A line for each one of the file's that is new. One that has only moved is not, and one that
  // went away and came back is.
  std::vector<std::string> Take(const std::string& path, const std::string& shown_path,
                                const LanguageClient::OpenFile& file,
                                std::span<const std::string> secrets);

 private:
  std::map<std::string, std::multiset<std::string>> told_;  // By path.
};

// What the model is told of each file's lines, within a bound. Empty if there are none.
std::string NewsInWords(const std::vector<std::vector<std::string>>& by_file);

}  // namespace modrail::mods::lsp

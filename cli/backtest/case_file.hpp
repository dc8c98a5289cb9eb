// The file of `backtest --save` and `--expect`. docs/backtest.md has its form.
#pragma once

#include <filesystem>

#include "modrail/engine/backtest.hpp"

namespace modrail::cli {

// One event, and what the candidates are to say to it.
struct Case {
  Verdict verdict = Verdict::kAllow;
  PastEvent event;
  std::vector<PastEvent> before;
  std::optional<std::string> root;  // By default the current directory.
  // These are only for whoever reads the file.
  std::optional<std::string> note;
  std::optional<std::string> session_id;
  std::optional<std::string> tool_use_id;
  std::optional<std::string>
      mode;  // The permission mode that it is put in, whatever the flags say.
  std::optional<std::string> marked;  // "right" or "wrong", if a person has judged it as a hit.
  std::int64_t line = 0;
};

// A call's tool with its command or its file, or else the event.
std::string CaseInWords(const Case& each);

// An error names the file and the line.
Result<std::vector<Case>> ReadCases(const std::filesystem::path& file);

struct SavedCases {
  std::int64_t added = 0;
  std::int64_t kept = 0;  // The lines that it had, which people may have edited.
  std::vector<std::int64_t> contradicted_lines;  // Of those, the ones with another verdict.
};

// Adds to the file the cases that it lacks.
Result<SavedCases> AddCases(const std::filesystem::path& file, const std::vector<Case>& cases);

// The same for two cases of one recorded event, whatever their verdicts.
std::string IdentityOf(const Case& each);

// Takes the lines with that identity out of the file, and adds the `replacement`, if there is one.
Result<void> ReplaceCase(const std::filesystem::path& file, const std::string& identity,
                         const std::optional<Case>& replacement);

}  // namespace modrail::cli

#pragma once

// Where files of instructions are, and which of them may be read.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mods/common/workplace.hpp"
#include "mods/instructions/instructions.hpp"

namespace modrail::mods::instructions {

// A file, or a folder of rules.
struct Place {
  std::string path;
  std::string owner;  // "project", "user" or "administrator".
  std::string base;   // What its `paths` are measured from.
  // Whether the rules for Read decide on it even if it is no link.
  bool is_judged = false;
  int hops = 0;           // How many imports have led to it.
  bool is_there = false;  // In the environment, and not with the runner.
  MODRAIL_FIELDS(Place, path, owner, base, is_judged, hops, is_there)

  bool is_projects() const { return owner == "project"; }
};

struct Found {
  Place place;
  std::string real;
  std::optional<std::string> refusal;
  std::optional<std::string> to_check;  // The path for which the guards must allow a Read.
  MODRAIL_FIELDS(Found, place, real, refusal, to_check)
};

// In the order in which they are read. `like` gives all but their paths and bases.
std::vector<Place> PlacesInFolder(const std::filesystem::path& folder, Place like);
std::vector<Place> PlacesAtStart(const Setup& setup);
std::vector<Place> PlacesOfImports(Place importer,
                                   const std::vector<std::filesystem::path>& imports);

// Among the runner's files. It blocks.
std::vector<Found> FindHere(const Setup& setup, const std::vector<Place>& places);

// On the side that the places name, which is the same for all. It is one effect.
Task<Result<std::vector<Found>>> Find(Host& host, const Setup& setup, std::vector<Place> places);

// The file's text, as an effect.
Task<Result<std::string>> ReadFound(Host& host, const Found& found);

}  // namespace modrail::mods::instructions

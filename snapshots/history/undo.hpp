#pragma once

// Works out what a rewind would do. Nothing is changed. It blocks, and throws ResultError.

#include "snapshots/history/steps.hpp"

namespace modrail::snapshots {

struct Obstacle {
  std::string path;
  std::string reason;
};

struct UndoPlan {
  std::vector<FileChange> changes;  // From the present state.
  std::vector<Obstacle> conflicts;
  std::vector<Obstacle> left;
};

struct UndoOrder {
  std::span<const Step> steps;  // Those to undo, which came after `after_us`.
  std::int64_t after_us = 0;
  std::string present;  // A snapshot of the files as they are.
  bool is_forced = false;
};

UndoPlan PlanUndo(Objects& objects, const UndoOrder& order);

}  // namespace modrail::snapshots

#pragma once

namespace modrail::cli {

// While one exists, the terminal at stdin passes on each key as it is struck, Ctrl-C too, echoes
// none, and marks what is pasted. Its settings are put back at the end, and before a signal kills
// the process. There may be one at a time.
class RawMode {
 public:
  RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();

  // For the time in which the process is stopped. They do nothing unless one exists.
  static void Leave();
  static void Enter();
};

}  // namespace modrail::cli

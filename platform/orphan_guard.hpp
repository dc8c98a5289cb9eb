#pragma once

// Clears up when this process ends, even by SIGKILL, so that an interrupted tool does not go on
// working beside the run that resumes. One idle shell does that, when its input ends: it kills all
// that has a mark of this process's, and removes the files that it was told of.

#include <string>

namespace modrail {

// Does nothing if it is there. Call it before a child is started.
void StartOrphanGuard();
// For a process whose end is the end of its PID namespace. None is started from here on.
void ForgoOrphanGuard();

void RemoveWhenOrphaned(const std::string& path);
void ForgetOrphanedFile(const std::string& path);

}  // namespace modrail

#pragma once

// Finds all that descends from a child, wherever it has moved since. The child is given a number as
// its soft limit on a resource that Linux does not enforce. A limit outlasts fork, exec, setsid, an
// emptied environment and the parent's end, and others can read it. Unlike a supervisor it costs no
// process, and unlike a cgroup it needs no privilege. It does not hold a program that sets out to
// escape.

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>

namespace modrail {

using ProcessMark = std::uint64_t;

// For a child that must outlive this process, even if that is killed as someone's descendant.
inline constexpr ProcessMark kSparedMark = 999'999'999'999'999'999;

ProcessMark NewProcessMark();

// Gives the calling process `mark`. It is safe between vfork and exec, once NewProcessMark has run.
void TakeProcessMark(ProcessMark mark);

// A basic regular expression for the line of /proc/PID/limits that shows any mark of this
// process's.
std::string PatternOfOwnMarks();

// Kills each process that has one of `marks`, or is in `session` unless that is 0, with all beneath
// it. It takes a look at every process of the machine.
void KillMarked(const std::set<ProcessMark>& marks, pid_t session = 0);

// Gives kSparedMark to each process that has one of `marks`.
void SpareMarked(const std::set<ProcessMark>& marks);

}  // namespace modrail

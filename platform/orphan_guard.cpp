#include "platform/orphan_guard.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <set>

#include "platform/files.hpp"
#include "platform/spawn.hpp"

namespace modrail {
namespace {

// It does what KillMarked does. $1 is the pattern of the marks, and $2 the mark that is spared. A
// line of its input is a path after + or -.
constexpr const char* kGuardScript = R"sh(
nl='
'
files=$nl
while IFS= read -r line; do
  path=${line#?}
  case $line in
    +*) files=$files$path$nl ;;
    -*) files=${files%%"$nl$path$nl"*}$nl${files#*"$nl$path$nl"} ;;
  esac
done
spared=$2
stopped=' '
stop() {
  case $stopped in *" $1 "*) return ;; esac
  kill -STOP "$1" || return
  stopped="$stopped$1 "
  found=yes
  for list in /proc/"$1"/task/*/children; do
    children=
    read -r children <"$list"
    for child in $children; do grep -q " $spared " "/proc/$child/limits" || stop "$child"; done
  done
}
found=yes
while [ "$found" ]; do
  found=
  for limits in $(grep -l "$1" /proc/[0-9]*/limits); do
    limits=${limits#/proc/}
    stop "${limits%/limits}"
  done
done
kill -KILL $stopped
set -f
IFS=$nl
[ "$files" = "$nl" ] || rm -f -- $files)sh";

struct OrphanGuard {
  std::mutex mutex;
  pid_t owner = 0;    // A fork of this process needs a guard of its own.
  Descriptor socket;  // Unlike a pipe, it can be written to without SIGPIPE.
  std::set<std::string> files;
  bool is_forgone = false;

  bool Tell(std::string_view text) const {
    return owner == getpid() && send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL) >= 0;
  }

  void StartUnlessAlive() {
    std::array<int, 2> ends{};
    if (is_forgone || Tell("") ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return;
    if (std::exchange(owner, getpid()) != getpid()) files.clear();
    socket = Descriptor(ends[0]);
    const Descriptor input(ends[1]);
    Command shell{{"/bin/sh", "-c", kGuardScript, "orphan-guard", PatternOfOwnMarks(),
                   std::to_string(kSparedMark)},
                  "/"};
    shell.inherits_environment = false;
    if (const char* path = std::getenv("PATH"))
      shell.environment["PATH"] = std::string("/usr/bin:/bin:") + path;
    (void)SpawnChild(shell, {input.get(), -1, -1}, kSparedMark);
    for (const std::string& path : files) Tell("+" + path + "\n");
  }
};

OrphanGuard& TheGuard() {
  static auto* const guard = new OrphanGuard;  // Sessions may close while the program exits.
  return *guard;
}

}  // namespace

void StartOrphanGuard() {
  OrphanGuard& guard = TheGuard();
  const std::lock_guard lock(guard.mutex);
  guard.StartUnlessAlive();
}

void ForgoOrphanGuard() {
  OrphanGuard& guard = TheGuard();
  const std::lock_guard lock(guard.mutex);
  guard.is_forgone = true;
}

void RemoveWhenOrphaned(const std::string& path) {
  OrphanGuard& guard = TheGuard();
  const std::lock_guard lock(guard.mutex);
  guard.StartUnlessAlive();
  if (path.find('\n') == std::string::npos && guard.files.insert(path).second)
    guard.Tell("+" + path + "\n");
}

void ForgetOrphanedFile(const std::string& path) {
  OrphanGuard& guard = TheGuard();
  const std::lock_guard lock(guard.mutex);
  if (guard.files.erase(path) != 0) guard.Tell("-" + path + "\n");
}

}  // namespace modrail

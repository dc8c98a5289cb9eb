#include "platform/process_marks.hpp"

#include <absl/strings/numbers.h>
#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <utility>
#include <vector>

#include "modrail/base/text.hpp"

namespace modrail {
namespace {

// A mark is ten digits that stand for this process, and nine that count its children.
constexpr ProcessMark kMarksPerOwner = 1'000'000'000;

struct MarkCarrier {
  decltype(RLIMIT_LOCKS) resource;
  std::string_view label;  // In /proc/PID/limits.
};

// A soft limit cannot pass the hard one, which an administrator may have set for either.
const MarkCarrier& Carrier() {
  static const MarkCarrier carrier = [] {
    rlimit locks{};
    getrlimit(RLIMIT_LOCKS, &locks);
    return locks.rlim_max == RLIM_INFINITY ? MarkCarrier{RLIMIT_LOCKS, "Max file locks"}
                                           : MarkCarrier{RLIMIT_RSS, "Max resident set"};
  }();
  return carrier;
}

// A fork of this process is another owner.
ProcessMark OwnerOfMarks() {
  static const ProcessMark chance = [] {
    std::random_device source;
    return std::uniform_int_distribution<ProcessMark>(kMarksPerOwner, 8 * kMarksPerOwner)(source);
  }();
  return chance + getpid();
}

// 0 if the process is gone, or is not ours to kill.
ProcessMark MarkOf(pid_t id) {
  if (rlimit limit{}; prlimit(id, Carrier().resource, nullptr, &limit) == 0) return limit.rlim_cur;
  if (kill(id, 0) != 0) return 0;
  // In a container root may kill what has become another user's, but may not ask for its limits.
  std::ifstream limits(Concat("/proc/", id, "/limits"));
  for (std::string line; std::getline(limits, line);) {
    if (line.starts_with(Carrier().label))
      return std::strtoull(&line[Carrier().label.size()], nullptr, 10);
  }
  return 0;
}

template <class Visit>
void ForEachNumberIn(const std::string& folder, Visit visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (pid_t id = 0; absl::SimpleAtoi(entry->d_name, &id)) visit(id);
  }
}

// These may have lost the mark, as `su` resets all limits.
std::vector<pid_t> ChildrenOf(pid_t parent) {
  std::vector<pid_t> children;
  ForEachNumberIn(Concat("/proc/", parent, "/task"), [&](pid_t thread) {
    std::ifstream list(Concat("/proc/", parent, "/task/", thread, "/children"));
    for (pid_t child = 0; list >> child;) children.push_back(child);
  });
  return children;
}

void StopTree(pid_t top, std::set<pid_t>& stopped) {
  for (std::vector<pid_t> rest{top}; !rest.empty();) {
    const pid_t id = rest.back();
    rest.pop_back();
    if (stopped.contains(id) || MarkOf(id) == kSparedMark || kill(id, SIGSTOP) != 0) continue;
    stopped.insert(id);
    std::ranges::copy(ChildrenOf(id), std::back_inserter(rest));
  }
}

// Otherwise its numbers mean other processes than ours do.
bool ProcIsOfThisNamespace() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self", ignored) == Concat(getpid());
}

}  // namespace

ProcessMark NewProcessMark() {
  static std::atomic<ProcessMark> count;
  Carrier();
  return OwnerOfMarks() * kMarksPerOwner + count++ % kMarksPerOwner;
}

void TakeProcessMark(ProcessMark mark) {
  const rlimit limit{mark, RLIM_INFINITY};
  setrlimit(Carrier().resource, &limit);
}

std::string PatternOfOwnMarks() {
  return Concat("^", Carrier().label, " *", OwnerOfMarks(), "[0-9]\\{9\\} ");
}

// All are stopped first, so that none forks unseen, or goes on because its child has ended.
void KillMarked(const std::set<ProcessMark>& marks, pid_t session) {
  std::set<pid_t> stopped;
  for (bool found = !marks.empty() && ProcIsOfThisNamespace(); found;) {
    const std::size_t before = stopped.size();
    ForEachNumberIn("/proc", [&](pid_t id) {
      if (marks.contains(MarkOf(id)) || (session != 0 && getsid(id) == session))
        StopTree(id, stopped);
    });
    found = stopped.size() > before;
  }
  if (session != 0) kill(-session, SIGKILL);
  for (const pid_t id : stopped) kill(id, SIGKILL);
}

// One may fork before its turn has come.
void SpareMarked(const std::set<ProcessMark>& marks) {
  const rlimit spared{kSparedMark, RLIM_INFINITY};
  for (bool found = !marks.empty() && ProcIsOfThisNamespace(); std::exchange(found, false);) {
    ForEachNumberIn("/proc", [&](pid_t id) {
      if (marks.contains(MarkOf(id)) && prlimit(id, Carrier().resource, &spared, nullptr) == 0)
        found = true;
    });
  }
}

}  // namespace modrail

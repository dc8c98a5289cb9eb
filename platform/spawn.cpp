#include "platform/spawn.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "modrail/base/text.hpp"

namespace modrail {
namespace {

std::vector<std::string> EnvironmentOf(const Command& command) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : VariablesOf(command))
    variables.push_back(Concat(name, "=", value));
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& each) { return each.data(); });
  return pointers;
}

// The child borrows the parent's memory until it has called exec, and so must not allocate.
struct ChildPlan {
  char* const* arguments;
  char* const* variables;
  const char* directory;
  std::span<int> descriptors;
  ProcessMark mark;
  std::optional<std::uint64_t> data_bytes_max;
  volatile int failure = 0;  // The child's errno.
};

bool PlaceDescriptors(std::span<int> descriptors) {
  const int count = static_cast<int>(descriptors.size());
  // One of them may lie where another is to go.
  for (int& each : descriptors) {
    if (each < 0) each = open("/dev/null", O_RDWR);
    if (each >= 0 && each < count) each = fcntl(each, F_DUPFD, count);
    if (each < 0) return false;
  }
  for (int number = 0; const int each : descriptors) {
    if (dup2(each, number++) < 0) return false;
  }
  closefrom(count);
  return true;
}

void ResetSignals() {
  const struct sigaction by_default{};
  for (int number = 1; number < NSIG; ++number) sigaction(number, &by_default, nullptr);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

[[noreturn, gnu::noinline]] void BecomeChild(ChildPlan& plan) {
  TakeProcessMark(plan.mark);
  if (plan.data_bytes_max) {
    const rlimit limit{*plan.data_bytes_max, *plan.data_bytes_max};
    setrlimit(RLIMIT_DATA, &limit);
  }
  setsid();
  ResetSignals();
  if (PlaceDescriptors(plan.descriptors) && chdir(plan.directory) == 0)
    execvpe(plan.arguments[0], plan.arguments, plan.variables);
  plan.failure = errno;
  _exit(127);
}

// posix_spawn cannot set a limit, and fork would copy the page tables of a large embedder.
[[gnu::noinline]] pid_t ForkChild(ChildPlan& plan) {
  const pid_t id = vfork();        // NOLINT(bugprone-unsafe-functions)
  if (id == 0) BecomeChild(plan);  // NOLINT(clang-analyzer-unix.Vfork)
  if (id < 0) plan.failure = errno;
  return id;
}

}  // namespace

std::map<std::string, std::string> VariablesOf(const Command& command) {
  std::map<std::string, std::string> variables = command.environment;
  for (char** each = environ; command.inherits_environment && *each != nullptr; ++each) {
    const std::string_view variable = *each;
    const std::size_t sign = variable.find('=');
    const std::string name(variable.substr(0, sign));
    if (sign != std::string_view::npos && !name.starts_with("OTEL_") &&
        !command.not_inherited.contains(name))
      variables.emplace(name, variable.substr(sign + 1));
  }
  return variables;
}

Result<pid_t> SpawnChild(const Command& command, const std::vector<int>& descriptors,
                         ProcessMark mark) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables = EnvironmentOf(command);
  const std::vector<char*> argument_pointers = Pointers(arguments);
  const std::vector<char*> variable_pointers = Pointers(variables);
  std::vector<int> scratch = descriptors;
  ChildPlan plan{
      argument_pointers.data(), variable_pointers.data(), command.directory.c_str(), scratch, mark,
      command.data_bytes_max};

  // None of this process's handlers may run in the child.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t id = ForkChild(plan);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (plan.failure == 0) return id;
  while (id > 0 && waitpid(id, nullptr, 0) < 0 && errno == EINTR) continue;
  return SystemError("cannot start " + command.arguments.at(0), plan.failure);
}

}  // namespace modrail

#include "environments/sandbox/bubblewrap.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include <re2/re2.h>

#include "environments/sandbox/proxy_socket.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

// Nobody may open it. It has the size, the time and the bit for running of the file that it hides,
// so that git takes that for unchanged.
Result<void> MakeStandIn(const fs::path& hidden, const fs::path& stand_in) {
  struct stat status{};
  stat(hidden.c_str(), &status);
  const Descriptor file(
      open(stand_in.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & S_IXUSR));
  if (file.get() < 0) return SystemError("cannot make " + stand_in.string(), errno);
  if (ftruncate(file.get(), status.st_size) == 0)
    futimens(file.get(), std::array{status.st_mtim, status.st_mtim}.data());
  return Ok();
}

// The command line of bwrap, and the descriptors that it names.
class BubbleCommand {
 public:
  static Result<BubbleCommand> Begin(const SandboxSettings& settings, bool is_root_writable) {
    const auto program =
        FindProgram("bwrap", settings.root == settings.home ? fs::path() : settings.root);
    if (!program)
      return Error{ErrorCode::kNotFound, "bwrap is not on PATH; install the package bubblewrap"};
    BubbleCommand self;
    self.command = {.directory = "/",
                    .environment = {{"PATH", ProcessVariable("PATH")}},
                    .inherits_environment = false};
    self.Add({*program, "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
              "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1", "--die-with-parent",
              "--new-session", "--cap-drop", "ALL", "--chdir", "/",
              is_root_writable ? "--bind" : "--ro-bind", "/", "/", "--dev", "/dev"});
    if (!settings.keeps_host_proc) self.Add({"--proc", "/proc"});
    return self;
  }

  void Add(std::initializer_list<std::string> words) {
    command.arguments.insert(command.arguments.end(), words);
  }

  // By its descriptor, since another sandbox's command could put a link in its place meanwhile.
  Result<void> Bind(const fs::path& source, const fs::path& place, bool is_writable) {
    Descriptor opened = OpenWithoutLinks(source);
    if (opened.get() < 0) return SystemError("cannot open " + source.string(), errno);
    Add({is_writable ? "--bind-fd" : "--ro-bind-fd",
         std::to_string(kHandOverDescriptor + 1 + bound_.size()), place});
    bound_.push_back(std::move(opened));
    return Ok();
  }

  // What lies in a hidden folder is refused and not missing, or git would take it for deleted.
  Result<void> Mount(const environments::Mount& mount, const fs::path& stand_ins) {
    if (mount.grant != Grant::kHidden)
      return Bind(mount.path, mount.path, mount.grant == Grant::kWritable);
    if (!mount.is_folder) {
      const fs::path stand_in = stand_ins / std::to_string(command.arguments.size());
      BOOST_OUTCOME_TRY(MakeStandIn(mount.path, stand_in));
      Add({"--ro-bind", stand_in, mount.path});
    } else {
      Add({"--perms", mount.has_mounts_beneath ? "0555" : "0444", "--tmpfs", mount.path});
      hidden_folders_.push_back(mount.path);
    }
    return Ok();
  }

  // Gives the descriptors from 3 on.
  std::vector<int> Finish(int hand_over, std::initializer_list<std::string> program) {
    for (const fs::path& folder : hidden_folders_) Add({"--remount-ro", folder});
    Add({"--"});
    Add(program);
    std::vector<int> descriptors{hand_over};
    for (const Descriptor& each : bound_) descriptors.push_back(each.get());
    return descriptors;
  }

  Command command;

 private:
  std::vector<Descriptor> bound_;
  std::vector<fs::path> hidden_folders_;
};

std::string CureFor(const std::string& complaint) {
  static const RE2 too_old("Unknown option");
  static const RE2 no_proc("mount proc");
  if (RE2::PartialMatch(complaint, too_old))
    return "Install a newer bubblewrap, which has --bind-fd";
  if (RE2::PartialMatch(complaint, no_proc))
    return R"(Within a container, set {"sandbox": {"enableWeakerNestedSandbox": true}})";
  return "It needs user namespaces. On Ubuntu, give bwrap an AppArmor profile with `userns`; "
         "elsewhere, raise the sysctl "
         "user.max_user_namespaces, or let the container that this runs in make them";
}

}  // namespace

Task<Result<void>> CheckBubblewrap(const SandboxSettings& settings) {
  static std::array<std::atomic<bool>, 2> has_worked;  // A server opens many sessions.
  if (has_worked.at(settings.keeps_host_proc ? 1 : 0)) co_return Ok();
  BOOST_OUTCOME_CO_TRY(BubbleCommand probe, BubbleCommand::Begin(settings, false));
  probe.Add({"--ro-bind-fd", "0", "/dev/null", "--", "/bin/sh", "-c", ":"});
  BOOST_OUTCOME_CO_TRY(const ProcessResult ended,
                       co_await RunProcess(probe.command, {std::chrono::seconds(30), 1000}));
  if (ended.status != 0) {
    const std::string complaint(absl::StripAsciiWhitespace(ended.side));
    co_return Error{ErrorCode::kRefused, Concat(complaint, ". ", CureFor(complaint))};
  }
  has_worked.at(settings.keeps_host_proc ? 1 : 0) = true;
  co_return Ok();
}

Task<Result<Bubble>> StartBubble(const SandboxSettings& settings, const std::vector<Mount>& mounts,
                                 Hello hello) {
  BOOST_OUTCOME_CO_TRY(const fs::path executor, FindExecutor());
  const fs::path stand_ins = settings.folder / ("hidden-" + RandomToken());
  const absl::Cleanup remove = [&] { (void)RemoveTree(stand_ins); };
  for (const fs::path& folder : {stand_ins, settings.folder / "tmp"}) {
    BOOST_OUTCOME_CO_TRY(MakePrivateFolder(folder));
  }
  if (mounts.at(0).grant == Grant::kHidden)
    co_return Error{ErrorCode::kInvalidArgument, "a rule or a setting hides all of /"};
  BOOST_OUTCOME_CO_TRY(BubbleCommand bubble,
                       BubbleCommand::Begin(settings, mounts[0].grant == Grant::kWritable));
  BOOST_OUTCOME_CO_TRY(bubble.Bind(RealPath(settings.folder / "tmp"), "/tmp", true));
  for (const Mount& mount : std::span(mounts).subspan(1)) {
    BOOST_OUTCOME_CO_TRY(bubble.Mount(mount, stand_ins));
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    co_return SystemError("cannot make a socket", errno);
  const Descriptor near(ends[0]);
  const Descriptor far(ends[1]);
  const auto descriptors = bubble.Finish(
      far.get(), {executor, "confine", settings.allows_unix_sockets ? "--unix-sockets" : "--"});
  BOOST_OUTCOME_CO_TRY(auto connection,
                       co_await Connection::Open(bubble.command, hello, descriptors));
  Descriptor proxy_socket = DescriptorMessage().Receive(near.get());
  if (proxy_socket.get() < 0)
    co_return Error{ErrorCode::kIo, "its executor gave no socket for the proxy"};
  co_return Bubble{std::move(connection), std::move(proxy_socket)};
}

Result<std::vector<std::string>> InIsolation(std::vector<std::string> words,
                                             const fs::path& untrusted) {
  const auto bwrap = FindProgram("bwrap", untrusted);
  const auto found = FindProgram(words.at(0), untrusted);
  if (!bwrap || !found)
    return Error{ErrorCode::kNotFound, Concat(found ? "bwrap" : words[0], " is not on PATH")};
  const fs::path program = RealPath(*found);
  std::vector<std::string> all{*bwrap,
                               "--unshare-all",
                               "--die-with-parent",
                               "--new-session",
                               "--cap-drop",
                               "ALL",
                               "--dev",
                               "/dev",
                               "--chdir",
                               "/"};
  std::vector<fs::path> shown{"/usr",
                              "/bin",
                              "/lib",
                              "/lib64",
                              "/nix/store",
                              "/etc/alternatives",
                              "/etc/ld.so.cache",
                              "/etc/fonts",
                              "/var/cache/fontconfig"};
  // It may be installed under a prefix of its own.
  for (const char* part : {"lib", "share/fonts", "share/poppler", "etc/fonts"})
    shown.push_back(program.parent_path().parent_path() / part);
  shown.push_back(program);
  for (const fs::path& each : shown) all.insert(all.end(), {"--ro-bind-try", each, each});
  words[0] = program;
  all.emplace_back("--");
  all.insert(all.end(), words.begin(), words.end());
  return all;
}

}  // namespace modrail::environments

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_format.h>

#include <re2/re2.h>

#include "environments/options.hpp"
#include "environments/remote/programs.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

// An archive of the executor and of the folders that the container's user must be able to write.
// `cp` takes it, so the image needs no program for that.
Task<Result<std::string>> ArchiveFor(const Order& order) {
  std::error_code error;
  const fs::path stage = fs::temp_directory_path(error) / ("modrail-" + RandomToken());
  const absl::Cleanup remove = [&] { fs::remove_all(stage, error); };
  BOOST_OUTCOME_CO_TRY(MakePrivateFolder(stage));
  Words names;
  for (const fs::path& folder : {fs::path(kOwnFolder), fs::path(kOwnHome), order.project}) {
    fs::create_directories(stage / folder.relative_path(), error);
    fs::permissions(stage / folder.relative_path(), fs::perms::all, error);
    names.push_back(folder.relative_path());
  }
  names.push_back(fs::path(kOwnExecutor).relative_path());
  fs::create_symlink(order.executor, stage / names.back(), error);
  // The folder is not its user's own, which git would hold against it.
  names.push_back(fs::path(kOwnHome).relative_path() / ".gitconfig");
  BOOST_OUTCOME_CO_TRY(ReplaceFile(stage / names.back(), "[safe]\n\tdirectory = *\n", {}));
  co_return co_await RunClient(Words{"tar", "-chf", "-", "--no-recursion", "--owner=0", "--group=0",
                                     "--numeric-owner", "--mode=a+rX", "-C", stage, "--"} +
                               names);
}

class ContainerLauncher final : public Launcher {
 public:
  ContainerLauncher(Order order, Options options, Limits limits)
      : order_(std::move(order)), options_(std::move(options)), limits_(limits) {}

  Task<Result<Site>> Check() override {
    // Older versions of podman tell Docker's client only by where they keep their files.
    static const RE2 rootless(
        R"(name=rootless|"rootless": ?true|"DockerRootDir":"[^"]*/\.local/share/)");
    BOOST_OUTCOME_CO_TRY(options_.program, FindClient(options_.program, {"podman", "docker"}));
    BOOST_OUTCOME_CO_TRY(const std::string info, co_await Run({"info", "--format", "{{json .}}"}));
    // Some versions of docker report this, and succeed.
    if (const auto parsed = ParseJson(info);
        parsed && !Member(parsed.value(), "ServerErrors").empty())
      co_return Error{ErrorCode::kIo, DumpJson(parsed.value()["ServerErrors"])};
    if (!order_.only_clears_up &&
        !co_await Run({"image", "inspect", "--format", "{{.Id}}", order_.target})) {
      BOOST_OUTCOME_CO_TRY(co_await RunClient({*options_.program, "pull", "--quiet", order_.target},
                                              {}, std::chrono::minutes(30)));
    }
    is_rootless_ = RE2::PartialMatch(info, rootless);
    co_return Site{order_.project,
                   kOwnHome,
                   kOwnFolder,
                   true,
                   DescribeCopy("a container", order_.target, options_.network == true),
                   ToJson(options_)};
  }

  Task<Result<void>> Start(std::string name) override {
    BOOST_OUTCOME_CO_TRY(const std::string status, co_await StatusOf(name));
    if (status == "running") co_return Ok();
    if (status.empty()) {
      BOOST_OUTCOME_CO_TRY(co_await Run(Words{"create"} + FlagsFor(name)));
    }
    if (status != "paused") {
      BOOST_OUTCOME_CO_TRY(std::string archive, co_await ArchiveFor(order_));
      BOOST_OUTCOME_CO_TRY(
          co_await RunClient({*options_.program, "cp", "-", name + ":/"}, std::move(archive)));
    }
    BOOST_OUTCOME_CO_TRY(co_await Run({status == "paused" ? "unpause" : "start", name}));
    co_return Ok();
  }

  Words ExecutorCommand(const std::string& name, const Words& arguments) const override {
    return Words{*options_.program, "exec", "-i", name, kOwnExecutor} + arguments;
  }

  Task<Result<bool>> Exists(std::string name) override {
    BOOST_OUTCOME_CO_TRY(const std::string status, co_await StatusOf(name));
    co_return boost::outcome_v2::success(!status.empty());
  }

  Task<Result<bool>> Pause(std::string name) override {
    BOOST_OUTCOME_CO_TRY(co_await Run({"stop", name}));
    co_return boost::outcome_v2::success(true);
  }

  Task<Result<void>> Remove(std::string name) override {
    const auto removed = co_await Run({"rm", "--force", "--volumes", name});
    co_return removed || IsAboutMissing(removed.error()) ? Ok() : removed.error();
  }

 private:
  Task<Result<std::string>> Run(const Words& words) const {
    return RunClient(Words{*options_.program} + words);
  }

  static bool IsAboutMissing(const Error& error) {
    static const RE2 missing("(?i)no such (container|object)");
    return RE2::PartialMatch(error.message, missing);
  }

  // Empty if there is no such container.
  Task<Result<std::string>> StatusOf(const std::string& name) const {
    const auto status =
        co_await Run({"container", "inspect", "--format", "{{.State.Status}}", name});
    if (status) co_return std::string(absl::StripAsciiWhitespace(status.value()));
    if (IsAboutMissing(status.error())) co_return "";
    co_return status.error();
  }

  Words FlagsFor(const std::string& name) const {
    const std::string memory = std::to_string(limits_.memory_bytes.value_or(kDefaultMemoryBytes));
    Words flags{"--name",
                name,
                "--label",
                "modrail.environment=" + name,
                "--cap-drop",
                "ALL",
                "--security-opt",
                "no-new-privileges",
                "--memory",
                memory,
                "--memory-swap",
                memory,
                "--pids-limit",
                "4096",
                "--stop-timeout",
                "0",
                "--no-healthcheck",
                "--env",
                Concat("HOME=", kOwnHome),
                "--entrypoint",
                kOwnExecutor};
    if (options_.network != true) flags = flags + Words{"--network", "none"};
    if (limits_.cpus) flags = flags + Words{"--cpus", absl::StrFormat("%.2f", *limits_.cpus)};
    // Under a rootless engine, the container's root is already an ordinary user of the machine.
    if (options_.user || !is_rootless_)
      flags = flags + Words{"--user", options_.user.value_or("1000:1000")};
    // Podman would pass on the runner's proxy variables, with any password in them.
    if (fs::path(*options_.program).filename() == "podman")
      flags.emplace_back("--http-proxy=false");
    return flags + Words{order_.target, "idle", fs::path(kOwnFolder) / name};
  }

  Order order_;
  Options options_;
  Limits limits_;
  bool is_rootless_ = false;
};

}  // namespace

Kind ContainerKind() {
  return {"container", [](const Order& order) -> Result<std::unique_ptr<Launcher>> {
            BOOST_OUTCOME_TRY(CheckImageOrder(order));
            BOOST_OUTCOME_TRY(Options options, FromJson<Options>(order.options));
            BOOST_OUTCOME_TRY(const Limits limits, LimitsOf(order.options));
            return std::make_unique<ContainerLauncher>(order, std::move(options), limits);
          }};
}

}  // namespace modrail::environments

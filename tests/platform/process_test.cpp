#include "platform/process.hpp"

#include <sys/wait.h>

#include <csignal>

#include "tests/support/await.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {
namespace {

void ReapEveryChild(int) {
  const int before = errno;
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  errno = before;
}

// The parameter is what an embedder does with SIGCHLD.
class ChildProcess : public testing::TestWithParam<void (*)(int)> {
 public:
  void SetUp() override { before_ = std::signal(SIGCHLD, GetParam()); }
  void TearDown() override { std::signal(SIGCHLD, before_); }

  ProcessResult Run(const std::string& script, std::shared_ptr<Leftovers> leftovers = {},
                    std::chrono::milliseconds timeout = std::chrono::minutes(1)) {
    const ProcessOptions options{.timeout = timeout,
                                 .output_bytes_max = 1000,
                                 .input = "in",
                                 .leftovers = std::move(leftovers)};
    return Await(loop, RunProcess({{"bash", "--norc", "-c", script}, "/"}, options)).value();
  }

  asio::io_context loop;

 private:
  void (*before_)(int) = nullptr;
};

TEST_P(ChildProcess, GivesItsStatusAndStreams) {
  const ProcessResult result = Run("cat; echo no >&2; exit 2");
  EXPECT_EQ(std::tie(result.status, result.output, result.side), std::tuple(2, "in", "no\n"));
  EXPECT_EQ(Run("true").status, 0);
  EXPECT_EQ(Run("kill -9 $$").status, 137);
  EXPECT_EQ(Run("kill -9 $$").side, "");
  EXPECT_NE(Run("kill -9 0").status, 0);
  EXPECT_EQ(Run("sleep 600", {}, std::chrono::milliseconds(10)).status, 137);
}

TEST_P(ChildProcess, LeftoversEndWithTheirOwnerAlone) {
  auto first = std::make_shared<Leftovers>();
  auto second = std::make_shared<Leftovers>();
  const std::string script = "setsid env -i sleep 600 >/dev/null 2>&1 & echo $!";
  const int of_first = std::stoi(Run(script, first).output);
  const int of_second = std::stoi(Run(script, second).output);
  first.reset();
  EXPECT_TRUE(ProcessEnds(of_first));
  EXPECT_THAT(ReadWhole("/proc/" + std::to_string(of_second) + "/stat"),
              testing::ContainsRegex("\\) [RSD] "));
  second.reset();
  EXPECT_TRUE(ProcessEnds(of_second));
}

TEST_P(ChildProcess, ADescendantThatResetsItsLimitsEndsWithItsParent) {
  const std::string script =
      "read -r id < <(setsid sh -c 'prlimit --locks=unlimited sh -c \"echo \\$\\$; exec sleep "
      "600\"; "
      ":'); echo $id";
  EXPECT_TRUE(ProcessEnds(std::stoi(Run(script).output)));
}

std::string NameOfWay(const testing::TestParamInfo<void (*)(int)>& way) {
  return way.param == SIG_DFL ? "Default" : way.param == SIG_IGN ? "Ignored" : "Handled";
}

// Asio gives the place of a closed descriptor to the next, with any event that is still queued.
TEST_P(ChildProcess, IsNotTakenForEndedBecauseOfAnotherDescriptorsEvent) {
  std::vector<Pipe> pipes;
  std::unique_ptr<Process> process;
  std::optional<int> status;
  pipes.reserve(2);
  for (std::size_t index = 0; index < 2; ++index) {
    Pipe& pipe =
        pipes.emplace_back(Pipe::Open(loop.get_executor(), Pipe::Direction::kFromChild).value());
    pipe.near.async_wait(pipe.near.wait_read, [&, index](boost::system::error_code error) {
      if (error) return;
      pipes[1 - index].near.close();
      process = Process::Spawn(loop.get_executor(), {{"sh", "-c", "sleep 0.2; exit 3"}, "/"},
                               {-1, -1, -1})
                    .value();
      Job::Start(loop.get_executor(), StoreResult(process->Wait(), status));
    });
  }
  for (const Pipe& pipe : pipes) ASSERT_TRUE(WriteAll(pipe.far.get(), "x"));
  loop.run();
  EXPECT_EQ(status, 3);
}

INSTANTIATE_TEST_SUITE_P(WithSigchld, ChildProcess,
                         testing::Values(SIG_DFL, SIG_IGN, &ReapEveryChild), NameOfWay);

}  // namespace
}  // namespace modrail::test

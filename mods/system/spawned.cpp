#include "mods/system/spawned.hpp"

#include <unistd.h>

#include <csignal>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods {
namespace {

constexpr std::size_t kSpawnedMax = 100;
constexpr std::size_t kPieceBytesMax = 1024 * 1024;
constexpr int kSignalsStatus = 128;
constexpr int kKilledStatus = kSignalsStatus + SIGKILL;

// How many bytes at the end are only the start of a character.
std::size_t UnfinishedBytes(std::string_view text) {
  for (std::size_t count = 1; count <= std::min<std::size_t>(3, text.size()); ++count) {
    const auto length = std::countl_one(static_cast<unsigned char>(text[text.size() - count]));
    if (length != 1) return std::cmp_greater(length, count) ? count : 0;
  }
  return 0;
}

// How many bytes at the end may be the start of a secret, which is masked only if it is whole.
std::size_t BegunSecretBytes(std::string_view text, const std::vector<std::string>& secrets) {
  std::size_t longest = 0;
  for (const std::string_view secret : secrets) {
    if (secret.empty() || text.ends_with(secret)) continue;
    for (std::size_t count = std::min(secret.size() - 1, text.size()); count > longest; --count) {
      if (text.ends_with(secret.substr(0, count))) longest = count;
    }
  }
  return longest;
}

Task<> FeedProgram(asio::posix::stream_descriptor pipe, std::string input) {
  (void)co_await WriteToPipe(pipe, input);
}

// One of a program's two outputs.
struct Tap {
  // What can be read now. With `is_last` nothing is kept back.
  std::string Drain(bool is_last, const std::vector<std::string>& secrets) {
    std::array<char, 64 * 1024> buffer{};
    while (pipe.is_open() && text.size() < kPieceBytesMax) {
      const ssize_t count = read(pipe.native_handle(), buffer.data(), buffer.size());
      if (count < 0) break;
      if (count == 0) pipe.close();
      text.append(buffer.data(), count);
    }
    const std::size_t kept = std::max(UnfinishedBytes(text), BegunSecretBytes(text, secrets));
    const std::size_t whole = text.size() - (is_last ? 0 : kept);
    std::string given = ValidUtf8(text.substr(0, whole));
    text.erase(0, whole);
    return given;
  }

  const char* name;
  asio::posix::stream_descriptor pipe;
  std::string text;
  bool is_watched = false;
};

}  // namespace

class SpawnedPrograms::Program : public std::enable_shared_from_this<Program> {
 public:
  Program(const asio::any_io_executor& executor, std::unique_ptr<Process> process, Pipe& out,
          Pipe& err)
      : process_(std::move(process)),
        taps_{Tap{"stdout", std::move(out.near)}, Tap{"stderr", std::move(err.near)}},
        changed_(executor) {}

  static Task<> AwaitEnd(std::shared_ptr<Program> self, std::shared_ptr<Leftovers> leftovers) {
    const int status = co_await self->process_->Wait();
    if (!self->status_) {
      self->status_ = status;
      leftovers->Add(self->process_->mark());
      self->process_->Disown();
    }
    self->changed_.NotifyAll();
  }

  // It does not wait for descendants that still hold the pipes.
  Task<ProcessNews> Read(const std::vector<std::string>& secrets) {
    while (true) {
      ProcessNews news{.exit_code = status_};
      if (status_ > kSignalsStatus && process_->has_exited()) news.has_exited = true;
      for (Tap& tap : taps_) {
        if (std::string text = tap.Drain(status_.has_value(), secrets); !text.empty())
          news.pieces.push_back({tap.name, std::move(text)});
      }
      if (status_ || !news.pieces.empty()) co_return news;
      for (Tap& tap : taps_) Watch(tap);
      co_await changed_.Wait();
    }
  }

  void Kill() {
    if (!status_) process_->KillAll();
    status_ = status_.value_or(kKilledStatus);
    for (Tap& tap : taps_) tap.pipe.close();
    changed_.NotifyAll();
  }

  void LeavePipesTo(Leftovers& leftovers) {
    for (Tap& tap : taps_) {
      if (tap.pipe.is_open()) leftovers.Drain(std::move(tap.pipe));
    }
  }

 private:
  void Watch(Tap& tap) {
    if (!tap.pipe.is_open() || std::exchange(tap.is_watched, true)) return;
    tap.pipe.async_wait(asio::posix::descriptor_base::wait_read,
                        [weak = weak_from_this(), &tap](const boost::system::error_code&) {
                          if (const auto self = weak.lock()) {
                            tap.is_watched = false;
                            self->changed_.NotifyAll();
                          }
                        });
  }

  std::unique_ptr<Process> process_;
  std::array<Tap, 2> taps_;
  std::optional<int> status_;
  Condition changed_;
};

Task<Result<std::string>> SpawnedPrograms::Start(Command command,
                                                 std::optional<std::string> input) {
  if (programs_.size() >= kSpawnedMax)
    co_return Error{ErrorCode::kTooLarge,
                    Concat("a session's mods may have ", kSpawnedMax,
                           " spawned programs at once; read each to its end, or stop it")};
  const auto executor = co_await asio::this_coro::executor;
  BOOST_OUTCOME_CO_TRY(Pipe in, Pipe::Open(executor, Pipe::Direction::kToChild));
  BOOST_OUTCOME_CO_TRY(Pipe out, Pipe::Open(executor, Pipe::Direction::kFromChild));
  BOOST_OUTCOME_CO_TRY(Pipe err, Pipe::Open(executor, Pipe::Direction::kFromChild));
  BOOST_OUTCOME_CO_TRY(
      auto process,
      Process::Spawn(executor, command, {input ? in.far.get() : -1, out.far.get(), err.far.get()}));
  const auto program = std::make_shared<Program>(executor, std::move(process), out, err);
  if (input) Job::Start(executor, FeedProgram(std::move(in.near), std::move(*input)));
  Job::Start(executor, Program::AwaitEnd(program, leftovers_));
  co_return programs_.emplace(RandomToken(), program).first->first;
}

Task<Result<ProcessNews>> SpawnedPrograms::Read(std::string id) {
  const auto found = programs_.find(id);
  if (found == programs_.end())
    co_return Error{ErrorCode::kOutcomeUnknown,
                    "outcome unknown: the program has ended, or went with an earlier opening"};
  const std::shared_ptr<Program> program = found->second;
  ProcessNews news = co_await program->Read(secrets_);
  if (is_closed_) co_await Abandon();
  if (news.exit_code) {
    program->LeavePipesTo(*leftovers_);
    programs_.erase(id);
  }
  co_return news;
}

void SpawnedPrograms::Stop(const std::string& id) {
  if (const auto program = programs_.extract(id)) program.mapped()->Kill();
}

void SpawnedPrograms::Close() {
  is_closed_ = true;
  for (const auto& [id, program] : std::exchange(programs_, {})) program->Kill();
}

}  // namespace modrail::mods

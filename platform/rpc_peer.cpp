#include "platform/rpc_peer.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <unistd.h>

#include <charconv>

#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/redirect_error.hpp>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

constexpr std::chrono::milliseconds kLastWordsGrace{50};
constexpr std::chrono::milliseconds kExitGrace{500};

// What a program has printed before the header is passed over.
std::optional<std::size_t> ContentLengthIn(std::string headers) {
  constexpr std::string_view kName = "content-length:";
  absl::AsciiStrToLower(&headers);
  const std::size_t name = headers.rfind(kName);
  if (name == std::string::npos) return std::nullopt;
  const char* digits = &headers[headers.find_first_not_of(" \t", name + kName.size())];
  std::size_t length = 0;
  const bool is_number =
      std::from_chars(digits, headers.data() + headers.size(), length).ec == std::errc();
  return is_number ? std::optional(length) : std::nullopt;
}

}  // namespace

Result<std::shared_ptr<RpcPeer>> RpcPeer::Start(const asio::any_io_executor& executor,
                                                const Command& command, Protocol protocol,
                                                const std::vector<int>& more_descriptors) {
  BOOST_OUTCOME_TRY(Pipe input, Pipe::Open(executor, Pipe::Direction::kToChild));
  BOOST_OUTCOME_TRY(Pipe output, Pipe::Open(executor, Pipe::Direction::kFromChild));
  BOOST_OUTCOME_TRY(Pipe errors, Pipe::Open(executor, Pipe::Direction::kFromChild));
  auto self = std::make_shared<RpcPeer>(executor);
  std::vector<int> descriptors{input.far.get(), output.far.get(),
                               protocol.keeps_errors ? errors.far.get() : STDERR_FILENO};
  descriptors.insert(descriptors.end(), more_descriptors.begin(), more_descriptors.end());
  BOOST_OUTCOME_TRY(self->process_, Process::Spawn(executor, command, descriptors));
  self->input_ = std::move(input.near);
  self->protocol_ = std::move(protocol);
  const auto keep_errors = [self](std::string_view bytes) { self->errors_.Append(bytes); };
  self->jobs_ = {Job::Start(executor, Read(self, std::move(output.near))),
                 Job::Start(executor, ReadFromPipe(std::move(errors.near), keep_errors)),
                 Job::Start(executor, Write(self)), Job::Start(executor, WatchExit(self))};
  return self;
}

std::shared_ptr<RpcPeer> RpcPeer::Over(const asio::any_io_executor& executor, Descriptor from,
                                       Descriptor to, Protocol protocol) {
  auto self = std::make_shared<RpcPeer>(executor);
  self->input_.assign(to.Release());
  self->input_.non_blocking(true);
  self->protocol_ = std::move(protocol);
  self->jobs_ = {Job::Start(executor, Read(self, Stream(executor, from.Release()))),
                 Job::Start(executor, Write(self))};
  return self;
}

std::int64_t RpcPeer::Request(Json message, Receiver receiver) {
  if (!message.contains("id")) message["id"] = ++last_id_;
  const std::int64_t id = message["id"];
  waiting_[id] = {{{"id", id}, {"method", message["method"]}}, std::move(receiver)};
  Send(std::move(message));
  if (ended_) FailAll({ErrorCode::kIo, "its process " + *ended_});
  return id;
}

Task<Result<Json>> RpcPeer::Exchange(Json message) {
  const auto self = shared_from_this();
  std::optional<Result<Json>> response;
  Condition answered(input_.get_executor());
  const std::int64_t id = Request(std::move(message), [&](Result<Json> given) {
    response.emplace(std::move(given));
    answered.NotifyAll();
  });
  const absl::Cleanup forget = [&] { Forget(id); };
  while (!response) co_await answered.Wait();
  co_return std::move(*response);
}

Task<Result<Json>> RpcPeer::Ask(std::string method, Json params, std::chrono::milliseconds limit) {
  const auto self = shared_from_this();
  const Clock::Alarm alarm = Clock::System()->After(input_.get_executor(), limit, [&] {
    End(Concat("did not answer ", method, " within ", limit.count(), " ms"));
  });
  BOOST_OUTCOME_CO_TRY(Json response,
                       co_await Exchange({{"method", method}, {"params", std::move(params)}}));
  if (response.contains("error"))
    co_return Error{ErrorCode::kMiswired, StringMember(response["error"], "message")};
  co_return std::move(response["result"]);
}

void RpcPeer::Send(Json message) {
  if (ended_) return;
  message["jsonrpc"] = "2.0";
  const std::string text = DumpJson(message);
  if (protocol_.has_headers) outbox_ += Concat("Content-Length: ", text.size(), "\r\n\r\n");
  outbox_.append(text).append(protocol_.has_headers ? "" : "\n");
  changed_.NotifyAll();
}

Task<> RpcPeer::Close() {
  const auto exit = [self = shared_from_this()]() -> Task<bool> {
    while (!self->has_exited_ && !self->ended_) co_await self->changed_.Wait();
    co_return true;
  };
  // Lets what is still queued, such as a cancellation, go out first.
  co_await Clock::System()->Sleep(std::chrono::milliseconds(outbox_.empty() ? 0 : 10));
  input_.close();
  if (co_await Clock::System()->Within(kExitGrace, exit()) || !process_) co_return;
  process_->Terminate();
  co_await Clock::System()->Within(kExitGrace, exit());
}

void RpcPeer::End(std::string why) {
  if (ended_) return;
  const auto self = shared_from_this();
  ended_ = std::move(why);
  if (process_) process_->KillAll();
  changed_.NotifyAll();
  for (const auto& job : std::exchange(jobs_, {})) job->Cancel();
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  if (boost::system::error_code ignored; !process_) input_.close(ignored);
  FailAll({ErrorCode::kIo, "its process " + *ended_});
  if (protocol_.on_end) std::exchange(protocol_.on_end, nullptr)();
}

void RpcPeer::FailAll(const Error& error) {
  for (const auto& [id, waiting] : std::exchange(waiting_, {})) waiting.receiver(error);
}

void RpcPeer::Take(std::string_view line) {
  Result<std::vector<Json>> messages = protocol_.read(*this, line);
  if (!messages) return FailAll(messages.error());
  for (Json& message : messages.value()) {
    if (message.contains("method")) {
      protocol_.listen(*this, std::move(message));
    } else {
      Deliver(std::move(message));
    }
  }
}

void RpcPeer::Deliver(Json response) {
  const Json& id = Member(response, "id");
  const auto found =
      id.is_number_integer()
          ? waiting_.find(id.get<std::int64_t>())
          : std::ranges::find_if(waiting_, [&](const auto& each) {
              return protocol_.answers && protocol_.answers(response, each.second.request);
            });
  if (found != waiting_.end()) waiting_.extract(found).mapped().receiver(std::move(response));
}

Task<boost::system::error_code> RpcPeer::ReadLines(Stream& output) {
  const std::size_t bytes_max = protocol_.message_bytes_max;
  std::string buffer;
  boost::system::error_code error;
  while (!error && !ended_) {
    co_await asio::async_read_until(output, asio::dynamic_buffer(buffer, bytes_max + 1), '\n',
                                    asio::redirect_error(asio::use_awaitable, error));
    if (error == asio::error::eof && protocol_.takes_unended_line) buffer.push_back('\n');
    // Messages that were sent together are taken together, before anything else runs.
    std::size_t start = 0;
    for (std::size_t end = 0; !ended_ && (end = buffer.find('\n', start)) != buffer.npos;
         start = end + 1)
      Take(std::string_view(buffer).substr(start, end - start));
    buffer.erase(0, start);
  }
  co_return error;
}

Task<boost::system::error_code> RpcPeer::ReadFrames(Stream& output) {
  const std::size_t bytes_max = protocol_.message_bytes_max;
  std::string buffer;
  boost::system::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  while (!error && !ended_) {
    const std::size_t start = co_await asio::async_read_until(
        output, asio::dynamic_buffer(buffer, bytes_max), "\r\n\r\n", token);
    if (error) break;
    const auto length = ContentLengthIn(buffer.substr(0, start));
    if (length > bytes_max) co_return make_error_code(asio::error::not_found);
    const std::size_t end = start + length.value_or(0);
    if (const std::size_t had = buffer.size(); had < end) {
      buffer.resize(end);
      co_await asio::async_read(output, asio::buffer(&buffer[had], end - had), token);
    }
    if (length && !error && !ended_) Take(std::string_view(buffer).substr(start, *length));
    buffer.erase(0, end);
  }
  co_return error;
}

Task<> RpcPeer::Read(std::shared_ptr<RpcPeer> self, Stream output) {
  const std::size_t bytes_max = self->protocol_.message_bytes_max;
  auto reading = self->protocol_.has_headers ? self->ReadFrames(output) : self->ReadLines(output);
  const boost::system::error_code error = co_await std::move(reading);
  if (error == asio::error::not_found)
    self->End(Concat("sent a message larger than the limit of ", bytes_max, " bytes"));
  if (!self->process_) co_return self->End("closed its output");
  co_await Clock::System()->Sleep(kExitGrace);  // Its exit status says more.
  // One that was asked to exit may close its output long before it has tidied up.
  if (self->input_.is_open()) self->End("closed its output");
}

Task<> RpcPeer::Write(std::shared_ptr<RpcPeer> self) {
  do {
    while (self->outbox_.empty()) co_await self->changed_.Wait();
  } while (co_await WriteToPipe(self->input_, std::exchange(self->outbox_, {})));
}

Task<> RpcPeer::WatchExit(std::shared_ptr<RpcPeer> self) {
  const int status = co_await self->process_->Wait();
  self->has_exited_ = true;
  self->changed_.NotifyAll();
  co_await Clock::System()->Sleep(kLastWordsGrace);
  self->End(Concat("exited with status ", status));
}

}  // namespace modrail

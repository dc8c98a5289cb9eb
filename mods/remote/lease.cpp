#include "mods/remote/lease.hpp"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace modrail::mods::remote {
namespace {

// A request is its wish and its variables, each ended by a zero, and then one more zero.
constexpr std::string_view kEndOfRequest("\0\0", 2);

using PipeNumbers = std::array<int, std::tuple_size_v<Pipes>>;

struct PipesMessage {
  char kind = 0;
  iovec data{&kind, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(PipeNumbers))> control{};
  msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace

bool SendText(int socket, std::string_view text) {
  return send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT) == std::ssize(text);
}

Task<bool> SendRequest(const Descriptor& socket, const LeaseRequest& request) {
  std::string text(1, request.wish);
  for (const auto& [name, value] : request.variables)
    text.append(1, '\0').append(name).append("=").append(value);
  text += kEndOfRequest;
  asio::posix::stream_descriptor stream(co_await asio::this_coro::executor,
                                        CopyOf(socket).Release());
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t sent = send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno == EAGAIN) {
      co_await stream.async_wait(asio::posix::stream_descriptor::wait_write, asio::use_awaitable);
    } else {
      co_return false;
    }
  }
  co_return true;
}

Task<LeaseRequest> ReceiveRequest(asio::posix::stream_descriptor& socket) {
  LeaseRequest request;
  std::string text;
  while (!text.ends_with(kEndOfRequest)) {
    errno = 0;
    const std::string more = ReadWhatIsThere(socket.native_handle());
    text += more;
    if (!more.empty()) continue;
    if (errno != EAGAIN) co_return request;
    co_await socket.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
  }
  request.wish = text[0];
  for (const auto variable : absl::StrSplit(text, '\0')) {
    if (const std::size_t sign = variable.find('='); sign != std::string::npos)
      request.variables.emplace(variable.substr(0, sign), variable.substr(sign + 1));
  }
  co_return request;
}

bool SendPipes(int socket, char kind, const Pipes& pipes) {
  const PipeNumbers numbers{pipes[0].get(), pipes[1].get(), pipes[2].get()};
  PipesMessage message{kind};
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {CMSG_LEN(sizeof numbers), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), numbers.data(), sizeof numbers);
  return sendmsg(socket, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::optional<std::pair<char, Pipes>> ReceivePipes(int socket) {
  PipesMessage message;
  if (recvmsg(socket, &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return std::nullopt;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  PipeNumbers numbers{};
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof numbers)) return std::nullopt;
  std::memcpy(numbers.data(), CMSG_DATA(rights), sizeof numbers);
  return std::pair{message.kind,
                   Pipes{Descriptor(numbers[0]), Descriptor(numbers[1]), Descriptor(numbers[2])}};
}

// A pipe holds no more than this, so a writer that never stops cannot hold the reader.
std::string ReadWhatIsThere(int descriptor) {
  std::array<char, 65536> buffer;
  const ssize_t count = read(descriptor, buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

Descriptor CopyOf(const Descriptor& descriptor) {
  return Descriptor(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
}

std::string MountsOf(const std::string& process) {
  std::error_code hidden;
  return std::filesystem::read_symlink("/proc/" + process + "/ns/mnt", hidden);
}

}  // namespace modrail::mods::remote

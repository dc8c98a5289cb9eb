#include "mods/mcp/redirect.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <optional>
#include <vector>

#include "modrail/base/text.hpp"
#include "mods/mcp/urls.hpp"
#include "platform/terminal.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::chrono::minutes kRedirectPatience{10};
constexpr std::size_t kRedirectBytesMax = 64 * 1024;
constexpr std::size_t kRedirectSourcesMax = 64;

// Stdin, or a connection. A browser opens some on which it never sends anything.
struct RedirectSource {
  Descriptor descriptor;
  bool is_person = false;
  std::string text;

  // Adds what has arrived, and says whether more may come.
  bool Read() {
    std::array<char, 4096> bytes{};
    const ssize_t count = read(descriptor.get(), bytes.data(), bytes.size());
    if (count > 0) text.append(bytes.data(), count);
    return count > 0 && text.size() < kRedirectBytesMax;
  }

  void Answer(bool fits) const {
    if (is_person) {
      if (!fits)
        PrintDiagnostic("That is not the address that this login ends at. Paste it whole.\n");
      return;
    }
    const std::string_view words = fits ? "modrail has the answer. You can close this page.\n"
                                        : "This is not the login that modrail waits for.\n";
    const std::string response =
        Concat("HTTP/1.1 ", fits ? "200 OK" : "400 Bad Request", "\r\ncontent-type: text/plain\r\n",
               "connection: close\r\ncontent-length: ", words.size(), "\r\n\r\n", words);
    send(descriptor.get(), response.data(), response.size(), MSG_NOSIGNAL);
  }

  // Gives the query, once one with `state` is whole. It closes itself when it has no more to give.
  std::optional<Variables> Take(const std::string& state) {
    const bool is_open = Read();
    if (is_open && text.find(is_person ? "\n" : "\r\n\r\n") == std::string::npos)
      return std::nullopt;
    const std::string taken = std::exchange(text, "");
    Variables query = QueryOf(is_person ? taken : taken.substr(0, taken.find('\r')));
    const bool fits = query["state"] == state;
    if (taken.find_first_not_of(" \r\n") != std::string::npos) Answer(fits);
    if (!is_open || !is_person) descriptor = Descriptor();
    return fits ? std::optional(query) : std::nullopt;
  }
};

}  // namespace

Result<RedirectListener> RedirectListener::Open(int port) {
  RedirectListener listener;
  listener.socket_ = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int own = listener.socket_.get();
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int yes = 1;
  if (own < 0 || setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(own, general, size) != 0 || listen(own, SOMAXCONN) != 0 ||
      getsockname(own, general, &size) != 0)
    return SystemError(Concat("cannot listen at the port ", port), errno);
  // A client that was registered for Claude Code has a fixed port, and the name "localhost".
  listener.uri_ = Concat("http://", port == 0 ? "127.0.0.1" : "localhost", ":",
                         ntohs(address.sin_port), "/callback");
  return listener;
}

Result<Variables> RedirectListener::Await(const std::string& state) const {
  std::vector<RedirectSource> sources;
  sources.push_back({Descriptor(dup(STDIN_FILENO)), true});
  const auto deadline = std::chrono::steady_clock::now() + kRedirectPatience;
  while (std::chrono::steady_clock::now() < deadline) {
    std::erase_if(sources, [](const RedirectSource& each) { return each.descriptor.get() < 0; });
    if (sources.size() > kRedirectSourcesMax) sources.erase(sources.begin() + 1);
    std::vector<pollfd> watched{{socket_.get(), POLLIN}};
    for (const RedirectSource& each : sources) watched.push_back({each.descriptor.get(), POLLIN});
    if (poll(watched.data(), watched.size(), 1000) <= 0) continue;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (watched[i + 1].revents == 0) continue;
      if (auto query = sources[i].Take(state)) return std::move(*query);
    }
    if (watched[0].revents != 0)
      sources.push_back({Descriptor(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC))});
  }
  return Error{ErrorCode::kTimeout, "nobody finished it within ten minutes"};
}

}  // namespace modrail::mods::mcp

#pragma once

#include <map>

#include "modrail/base/async.hpp"
#include "modrail/base/json.hpp"
#include "platform/process.hpp"

namespace modrail {

// JSON-RPC 2.0 with one child process or over a pair of streams, a message a line. It lives on one
// executor, and keeps itself and the child alive until End is called or the other side goes. What
// differs between the protocols on top of it is in Protocol.
class RpcPeer : public std::enable_shared_from_this<RpcPeer> {
 public:
  struct Protocol {
    std::size_t message_bytes_max = 0;
    // The messages in a line; none if it is a stray print. Nobody can tell whose answer an
    // unreadable line was, so its error goes to all who wait.
    std::function<Result<std::vector<Json>>(RpcPeer&, std::string_view line)> read;
    // Given the child's requests and notifications.
    std::function<void(RpcPeer&, Json message)> listen;
    // Optional: whether a response whose id is no integer is meant for `request`, of which it is
    // given the id and the method.
    std::function<bool(const Json& response, const Json& request)> answers;
    // Whether the last line counts without its line break. It may be what a crash cut short.
    bool takes_unended_line = false;
    bool keeps_errors = false;  // For errors(). Otherwise the child shares this process's stderr.
    std::function<void()> on_end;  // Optional.
    // Whether each message has a Content-Length header in the place of a line of its own, as in the
    // Language Server Protocol. `read` is then given its body.
    bool has_headers = false;
  };
  // Given the response, with its "result" or "error". It is kIo once the peer has ended.
  using Receiver = std::function<void(Result<Json> response)>;

  static Result<std::shared_ptr<RpcPeer>> Start(const asio::any_io_executor& executor,
                                                const Command& command, Protocol protocol,
                                                const std::vector<int>& more_descriptors = {});
  // With whoever writes `from` and reads `to`.
  static std::shared_ptr<RpcPeer> Over(const asio::any_io_executor& executor, Descriptor from,
                                       Descriptor to, Protocol protocol);

  explicit RpcPeer(const asio::any_io_executor& executor) : input_(executor), changed_(executor) {}

  // Numbers `message` unless it has an integer id, and gives that id, for Forget.
  std::int64_t Request(Json message, Receiver receiver);
  void Forget(std::int64_t id) { waiting_.erase(id); }
  Task<Result<Json>> Exchange(Json message);
  // Gives the response's result. It ends the peer if none comes within `limit`.
  Task<Result<Json>> Ask(std::string method, Json params, std::chrono::milliseconds limit);
  void Send(Json message);

  // Asks the child to exit: first by closing its input, then by SIGTERM. Call End afterwards.
  Task<> Close();
  // Kills the child. The first reason stands; it continues "its process ...".
  void End(std::string why);
  const std::optional<std::string>& ended() const { return ended_; }
  bool has_exited() const { return has_exited_; }
  // The start and the end of what the child wrote to stderr.
  std::string errors() const { return errors_.Text(); }

 private:
  using Stream = asio::posix::stream_descriptor;
  struct Waiting {
    Json request;
    Receiver receiver;
  };

  static Task<> Read(std::shared_ptr<RpcPeer> self, Stream output);
  static Task<> Write(std::shared_ptr<RpcPeer> self);
  static Task<> WatchExit(std::shared_ptr<RpcPeer> self);
  Task<boost::system::error_code> ReadLines(Stream& output);
  Task<boost::system::error_code> ReadFrames(Stream& output);
  void Take(std::string_view line);
  void Deliver(Json response);
  void FailAll(const Error& error);

  Protocol protocol_;
  std::unique_ptr<Process> process_;  // Null over streams.
  Stream input_;
  Condition changed_;
  std::string outbox_;
  BoundedText errors_{1000};
  std::map<std::int64_t, Waiting> waiting_;
  std::int64_t last_id_ = 0;
  std::vector<std::shared_ptr<Job>> jobs_;
  std::optional<std::string> ended_;
  bool has_exited_ = false;
};

}  // namespace modrail

#pragma once

#include "environments/executor/once.hpp"
#include "environments/service.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::environments {

// Answers the requests of any number of connections. It must outlive its executor's work.
class Dispatcher {
 public:
  // With a `folder`, it keeps there what must outlive a connection.
  Dispatcher(asio::any_io_executor executor, std::optional<std::filesystem::path> folder);

  // Calls `on_end` once the other side has gone.
  void Serve(Descriptor from, Descriptor to, std::function<void()> on_end);
  // Kills all that it has started.
  Task<> EndAll();

  bool is_working() const { return once_ && once_->is_working(); }
  bool is_dismissed() const { return is_dismissed_; }

 private:
  using Method = std::function<Task<Result<Json>>(Json request)>;
  using Jobs = std::map<std::int64_t, std::shared_ptr<Job>>;  // By the id of their request.

  template <class... Request>
  void AddMethods();
  template <class Request>
  Task<Result<Json>> Call(Json request);
  template <class Request>
  Task<Result<typename Request::Answer>> Do(Request request) {
    return service_.Do(std::move(request));
  }
  Task<Result<Greeting>> Do(Hello request);
  Task<Result<Done>> Do(EndProcesses request);
  Task<Result<Done>> Do(Dismiss request);

  void Take(const std::shared_ptr<Jobs>& jobs, RpcPeer& peer, Json message);
  Task<> Answer(std::shared_ptr<RpcPeer> peer, Json message);
  Task<Result<Json>> Perform(Json& message);

  asio::any_io_executor executor_;
  Service service_;
  std::optional<OnceLog> once_;
  std::map<std::string_view, Method> methods_;
  bool is_dismissed_ = false;
};

}  // namespace modrail::environments

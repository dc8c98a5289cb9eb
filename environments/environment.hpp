#pragma once

#include <span>

#include "environments/service.hpp"
#include "modrail/base/codec.hpp"

namespace modrail::environments {

inline constexpr const char* kLocal = "local";
inline constexpr const char* kSandbox = "sandbox";

// Where things are, as the tools see them. Logs hold this, so its fields are permanent.
struct Layout {
  std::string kind;
  std::string root;
  std::string home;
  std::string scratch;      // It may be empty.
  std::string description;  // What else the model should know.
  MODRAIL_FIELDS(Layout, kind, root, home, scratch, description)
};

// An executor that does not know a secret may cut its output in the middle of one, where the log
// could not mask it any more. This removes such a part from each side of every mark of a cut.
void DropCutSecrets(Json& answer, std::span<const std::string> secrets);

// Where one session's tools act, with its subagents'. It is made by its first request. It lives on
// one executor, and must outlive its tasks.
class Environment {
 public:
  virtual ~Environment() = default;

  // Cancelling the task cancels the work. `once` matters only where a connection can be lost.
  template <class Request>
  Task<Result<typename Request::Answer>> Ask(Request request, Once once = {}) {
    if constexpr (requires(Service& here) { here.Do(request); }) {
      if (Service* here = service()) co_return co_await here->Do(std::move(request));
    }
    std::vector<std::string> secrets;
    if constexpr (requires { request.secrets; }) secrets = std::exchange(request.secrets, {});
    if constexpr (requires { request.launch; }) secrets = Export(request.launch);
    if constexpr (requires { request.policy; }) Export(request.policy);
    BOOST_OUTCOME_CO_TRY(Json answer,
                         co_await Send(Request::kMethod, {ToJson(request), std::move(once)}));
    DropCutSecrets(answer, secrets);
    co_return FromJson<typename Request::Answer>(answer);
  }

  // Fails, with the cure, if it cannot be had on this machine. It makes nothing.
  virtual Task<Result<void>> Check() { co_return Ok(); }
  // After Check, and once the session has its fingerprint.
  virtual Layout Describe() const = 0;
  // Whether it will start from the project's files, and not from what the session left.
  virtual bool StartsAfresh() const { return false; }
  // For Once, where work outlives this process. It makes the environment if that is still to do.
  virtual Task<Result<std::string>> Instance() { co_return ""; }

  // Why it keeps programs from reading or writing the real path, if it does.
  virtual Task<std::optional<std::string>> Refusal(std::filesystem::path /*path*/,
                                                   bool /*writes*/) {
    co_return std::nullopt;
  }
  // These stand around work that was approved to be done outside it, so that it does not take that
  // for its own programs'. `path` is what is to be written, if that is known.
  virtual Task<> BeginOutsideWork(std::filesystem::path /*path*/) { co_return; }
  virtual Task<> EndOutsideWork() { co_return; }
  // Lets its programs reach these hosts too.
  virtual void AllowHosts(const std::vector<std::string>& /*hosts*/) {}

  // Ends its processes and gives back what it holds. If the run goes on later, it may be kept for
  // that. It gives what the user should be told.
  virtual Task<Result<std::vector<std::string>>> Close(bool /*is_run_over*/) {
    co_return std::vector<std::string>();
  }
  // Lets go at once, and leaves as a crash would. It takes no requests from then on.
  virtual void Drop() {}

  // Null unless the work is done in this process.
  virtual Service* service() { return nullptr; }
  // Gives the answer's JSON.
  virtual Task<Result<Json>> Send(std::string_view method, Envelope envelope) = 0;

 protected:
  // Gives a launch the variables that it should have there.
  virtual void Adapt(Launch& launch) { launch.withheld.clear(); }

 private:
  // It keeps only the secrets that its own variables hold, and gives them all.
  std::vector<std::string> Export(Launch& launch);
  static void Export(CarriedPolicy& policy);
};

// Here, with this process's rights.
class LocalEnvironment final : public Environment {
 public:
  explicit LocalEnvironment(Layout layout = {kLocal}) : layout_(std::move(layout)) {}

  Layout Describe() const override { return layout_; }
  Service* service() override { return &service_; }
  Task<Result<Json>> Send(std::string_view method, Envelope envelope) override;

 private:
  Layout layout_;
  Service service_;
};

}  // namespace modrail::environments

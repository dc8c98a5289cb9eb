#include "environments/options.hpp"
#include "environments/remote/pod.hpp"
#include "environments/remote/programs.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

class KubernetesLauncher final : public Launcher {
 public:
  KubernetesLauncher(Order order, Options options)
      : order_(std::move(order)), options_(std::move(options)) {}

  // The context is noted, since the user may have chosen another by the time that the pod is
  // removed.
  Task<Result<Site>> Check() override {
    BOOST_OUTCOME_CO_TRY(options_.program, FindClient(options_.program, {"kubectl"}));
    if (!options_.context || !options_.space) {
      BOOST_OUTCOME_CO_TRY(
          const std::string text,
          co_await RunClient(Kubectl({"config", "view", "--minify", "--output", "json"})));
      BOOST_OUTCOME_CO_TRY(const Json chosen, ParseJson(text));
      const Json& contexts = Member(chosen, "contexts");
      if (contexts.empty())
        co_return Error{ErrorCode::kNotFound,
                        "kubectl has no context; choose one with kubectl config use-context"};
      const std::string& space = StringMember(Member(contexts[0], "context"), "namespace");
      options_.context = StringMember(contexts[0], "name");
      if (!options_.space) options_.space = space.empty() ? "default" : space;
    }
    BOOST_OUTCOME_CO_TRY(co_await PhaseOf("modrail-check"));
    co_return Site{order_.project,
                   kOwnHome,
                   kOwnFolder,
                   true,
                   DescribeCopy("a pod", order_.target, options_.network == true),
                   ToJson(options_)};
  }

  Task<Result<void>> Start(std::string name) override {
    BOOST_OUTCOME_CO_TRY(const std::string phase, co_await PhaseOf(name));
    if (!HasFiles(phase)) {
      BOOST_OUTCOME_CO_TRY(co_await Create(name, /*replaces=*/!phase.empty()));
    }
    const auto ready = co_await RunClient(
        Kubectl({"wait", "--for=condition=Ready", "pod/" + name, "--timeout=300s"}), {},
        std::chrono::seconds(330));
    if (!ready) {
      const auto why = co_await RunClient(
          Kubectl({"get", "pod", name, "--output", "jsonpath={.status..message}"}));
      co_return Error{ErrorCode::kTimeout,
                      Concat("the pod did not become ready. ", why ? why.value() : "", " ",
                             ready.error().message)};
    }
    co_return co_await BringExecutor(order_.executor, kOwnExecutor,
                                     std::bind_front(&KubernetesLauncher::InPod, this, name));
  }

  Words ExecutorCommand(const std::string& name, const Words& arguments) const override {
    return InPod(name, Words{kOwnExecutor} + arguments);
  }

  Task<Result<bool>> Exists(std::string name) override {
    BOOST_OUTCOME_CO_TRY(const std::string phase, co_await PhaseOf(name));
    co_return boost::outcome_v2::success(HasFiles(phase));
  }

  // The policy goes last, so that the pod never runs without it.
  Task<Result<void>> Remove(std::string name) override {
    for (const char* kind : {"pod", "networkpolicy"}) {
      BOOST_OUTCOME_CO_TRY(
          co_await RunClient(Kubectl({"delete", kind, name, "--ignore-not-found"})));
    }
    co_return Ok();
  }

 private:
  static bool HasFiles(const std::string& phase) {
    return !phase.empty() && phase != "Failed" && phase != "Succeeded";
  }

  Words Kubectl(const Words& words) const {
    Words command{*options_.program};
    if (options_.context) command = command + Words{"--context", *options_.context};
    if (options_.space) command = command + Words{"--namespace", *options_.space};
    return command + words;
  }

  Words InPod(const std::string& name, const Words& words) const {
    return Kubectl(Words{"exec", "-i", name, "-c", kPodContainer, "--"} + words);
  }

  // Empty if there is no such pod.
  Task<Result<std::string>> PhaseOf(const std::string& name) const {
    return RunClient(Kubectl(
        {"get", "pod", name, "--ignore-not-found", "--output", "jsonpath={.status.phase}"}));
  }

  Task<Result<void>> Create(const std::string& name, bool replaces) {
    if (replaces) {
      BOOST_OUTCOME_CO_TRY(co_await Remove(name));
    }
    BOOST_OUTCOME_CO_TRY(const Json pod, PodFor(name, order_));
    BOOST_OUTCOME_CO_TRY(
        co_await RunClient(Kubectl({"apply", "--filename", "-"}),
                           DumpJson(NetworkPolicyFor(name, options_.network == true))));
    BOOST_OUTCOME_CO_TRY(co_await RunClient(Kubectl({"create", "--filename", "-"}), DumpJson(pod)));
    co_return Ok();
  }

  Order order_;
  Options options_;
};

}  // namespace

Kind KubernetesKind() {
  return {"k8s", [](const Order& order) -> Result<std::unique_ptr<Launcher>> {
            BOOST_OUTCOME_TRY(CheckImageOrder(order));
            BOOST_OUTCOME_TRY(Options options, FromJson<Options>(order.options));
            BOOST_OUTCOME_TRY(PodFor("modrail", order));
            return std::make_unique<KubernetesLauncher>(order, std::move(options));
          }};
}

}  // namespace modrail::environments

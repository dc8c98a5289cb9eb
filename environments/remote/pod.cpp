#include "environments/remote/pod.hpp"

#include <algorithm>
#include <cmath>

#include <re2/re2.h>

#include "environments/options.hpp"
#include "environments/remote/programs.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr const char* kNameLabel = "modrail-environment";

Json MetadataFor(const std::string& name) {
  return {{"name", name},
          {"labels", {{"app.kubernetes.io/managed-by", "modrail"}, {kNameLabel, name}}}};
}

Json ContainerFor(const Order& order, const Limits& limits) {
  constexpr std::int64_t kRequestedBytesMax = 256 << 20;
  const std::int64_t memory = limits.memory_bytes.value_or(kDefaultMemoryBytes);
  // The executor arrives only once the pod runs.
  const std::string script = Concat(
      "mkdir -p \"$HOME\"; printf '[safe]\\n\\tdirectory = *\\n' >\"$HOME/.gitconfig\"; until [ "
      "-x ",
      kOwnExecutor, " ]; do sleep 1; done; exec ", kOwnExecutor, " idle");
  Json container{
      {"name", kPodContainer},
      {"image", order.target},
      {"command", {"sh", "-c", script}},
      {"env", Json::array({{{"name", "HOME"}, {"value", kOwnHome}}})},
      {"securityContext",
       {{"allowPrivilegeEscalation", false}, {"capabilities", {{"drop", Json::array({"ALL"})}}}}},
      {"resources", {{"limits", {{"memory", std::to_string(memory)}}}}}};
  if (limits.cpus)
    container["resources"]["limits"]["cpu"] = Concat(std::llround(*limits.cpus * 1000), "m");
  if (Member(Member(Member(order.options, "podPatch"), "spec"), "containers")
          .dump()
          .find("requests") == std::string::npos)
    container["resources"]["requests"] = {
        {"memory", std::to_string(std::min(memory, kRequestedBytesMax))}};
  for (const auto& [volume, path] : {std::pair<std::string, std::string>{"modrail", kOwnFolder},
                                     {"tmp", "/tmp"},
                                     {"workspace", order.project}})
    container["volumeMounts"].push_back({{"name", volume}, {"mountPath", path}});
  return container;
}

// Whether the field of a patch at `path`, in which [] stands for any element, only ever adds. Any
// field that is not listed is refused, so one that Kubernetes gains later is too.
bool OnlyAdds(const std::string& path, const Json& value) {
  static const RE2 harmless(
      R"(metadata\.(labels|annotations)\..*|)"
      R"(spec\.(nodeSelector|tolerations|affinity|topologySpreadConstraints|imagePullSecrets|priorityClassName|runtimeClassName|schedulerName)([.\[].*)?|)"
      R"(spec\.volumes\[\]\.(name|(emptyDir|configMap)(\..*)?|persistentVolumeClaim\.(claimName|readOnly))|)"
      R"(spec\.containers\[\]\.(name|imagePullPolicy|env\[\]\.(name|value)|resources\.(limits|requests)\..*|volumeMounts\[\]\.(name|mountPath|subPath|readOnly)))");
  static const RE2 lifts_a_profile(
      R"((?i)metadata\.annotations\..*(apparmor|seccomp|cri-o|kata).*)");
  if (path == "spec.containers[].securityContext.readOnlyRootFilesystem") return value == true;
  return RE2::FullMatch(path, harmless) && !RE2::FullMatch(path, lifts_a_profile);
}

Error Loosens(const std::string& path, std::string_view why) {
  return {ErrorCode::kInvalidArgument, Concat("podPatch may only add, and its ", path, " ", why)};
}

Result<void> CheckPatch(const Json& patch, const std::string& path) {
  if (path.ends_with(".persistentVolumeClaim") && Member(patch, "readOnly") != true)
    return Loosens(path, "must be readOnly");
  if (!patch.is_structured() || (patch.empty() && path.starts_with("spec.volumes[].")))
    return !patch.is_null() && OnlyAdds(path, patch) ? Ok() : Loosens(path, "could loosen the pod");
  for (const auto& [key, value] : patch.items()) {
    BOOST_OUTCOME_TRY(CheckPatch(
        value, patch.is_array() ? path + "[]" : Concat(path, path.empty() ? "" : ".", key)));
  }
  return Ok();
}

Result<void> AddPatch(Json& into, const Json& patch, const std::string& path) {
  if (into.is_null()) {
    into = patch;
  } else if (path == "spec.containers" && patch.is_array()) {
    for (const Json& container : patch) {
      if (container.value("name", kPodContainer) != kPodContainer)
        return Loosens(path, Concat("may only name the container \"", kPodContainer, "\""));
      BOOST_OUTCOME_TRY(AddPatch(into[0], container, path + "[]"));
    }
  } else if (into.is_object() && patch.is_object()) {
    for (const auto& [key, value] : patch.items()) {
      BOOST_OUTCOME_TRY(AddPatch(into[key], value, Concat(path, path.empty() ? "" : ".", key)));
    }
  } else if (into.is_array() && patch.is_array()) {
    for (const Json& element : patch) {
      const auto is_namesake = [&](const Json& each) {
        return Member(each, "name") == Member(element, "name");
      };
      if (!path.ends_with("volumeMounts") && std::ranges::any_of(into, is_namesake))
        return Loosens(path, "would replace an entry");
      into.push_back(element);
    }
  } else if (into != patch) {
    return Loosens(path, "would replace a value");
  }
  return Ok();
}

}  // namespace

Result<Json> PodFor(const std::string& name, const Order& order) {
  constexpr int kUser = 1000;
  BOOST_OUTCOME_TRY(const Limits limits, LimitsOf(order.options));
  // It is restarted, as after running out of memory, since a pod that has ended gives no files
  // back.
  Json spec{{"restartPolicy", "Always"},
            {"automountServiceAccountToken", false},
            {"enableServiceLinks", false},
            {"terminationGracePeriodSeconds", 1},
            {"securityContext",
             {{"runAsNonRoot", true},
              {"runAsUser", kUser},
              {"runAsGroup", kUser},
              {"fsGroup", kUser},
              {"seccompProfile", {{"type", "RuntimeDefault"}}}}},
            {"containers", Json::array({ContainerFor(order, limits)})}};
  for (const Json& mount : spec["containers"][0]["volumeMounts"])
    spec["volumes"].push_back({{"name", mount["name"]}, {"emptyDir", Json::object()}});
  Json pod{{"apiVersion", "v1"},
           {"kind", "Pod"},
           {"metadata", MetadataFor(name)},
           {"spec", std::move(spec)}};
  if (const Json& patch = Member(order.options, "podPatch"); !patch.is_null()) {
    BOOST_OUTCOME_TRY(CheckPatch(patch, ""));
    BOOST_OUTCOME_TRY(AddPatch(pod, patch, ""));
  }
  return pod;
}

Json NetworkPolicyFor(const std::string& name, bool has_network) {
  Json spec{{"podSelector", {{"matchLabels", {{kNameLabel, name}}}}},
            {"policyTypes", Json::array({"Ingress"})}};
  if (!has_network) spec["policyTypes"].push_back("Egress");
  return {{"apiVersion", "networking.k8s.io/v1"},
          {"kind", "NetworkPolicy"},
          {"metadata", MetadataFor(name)},
          {"spec", std::move(spec)}};
}

}  // namespace modrail::environments

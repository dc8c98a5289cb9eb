#pragma once

// What the launchers share: they drive the user's own clients, so that their configuration and
// credentials apply.

#include <chrono>
#include <optional>

#include "modrail/environments/launcher.hpp"

namespace modrail::environments {

using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// In a container and a pod.
inline constexpr const char* kOwnFolder = "/.modrail";
inline constexpr const char* kOwnHome = "/.modrail/home";
inline constexpr const char* kOwnExecutor = "/.modrail/executor";

// Gives what the program printed. If it fails, the error has its complaint. What it leaves running,
// such as a container's monitor, is left alone.
Task<Result<std::string>> RunClient(Words words, std::optional<std::string> input = {},
                                    std::chrono::seconds timeout = std::chrono::seconds(120));

// `given` if that is set, or else the first of `names` on PATH.
Result<std::string> FindClient(const std::optional<std::string>& given,
                               std::initializer_list<const char*> names);

// Brings the executor to the path `place`, unless it is there. `in_place` makes a command of this
// machine from one that is to run there.
Task<Result<void>> BringExecutor(std::filesystem::path executor, std::string place,
                                 std::function<Words(const Words&)> in_place);

// Fails for an image's name that could be taken for a flag, and for a project that cannot be
// copied.
Result<void> CheckImageOrder(const Order& order);

// What the model is told of a place that `copies`, such as "a container".
std::string DescribeCopy(std::string_view place, const std::string& image, bool has_network);

// container, k8s and ssh.
Kind ContainerKind();
Kind KubernetesKind();
Kind SshKind();

}  // namespace modrail::environments

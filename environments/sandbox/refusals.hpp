#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace modrail::environments {

using RefusalOfPath =
    std::function<std::optional<std::string>(const std::filesystem::path& real_path, bool writes)>;

// The kernel tells a command only that it may not. These sentences tell the model which of the
// complaints in `output` are the sandbox's doing. It blocks.
std::vector<std::string> ExplainComplaints(std::string_view output,
                                           const std::filesystem::path& cwd,
                                           const RefusalOfPath& refusal_of);

}  // namespace modrail::environments

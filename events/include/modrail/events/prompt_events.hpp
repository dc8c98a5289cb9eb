#pragma once

// The events that make what a model is told besides the conversation: the system prompt and the
// tools.
//
// All are plain values, which own their contents and belong to no thread.

#include <string>
#include <string_view>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/base/fields.hpp"

namespace modrail {

// Builds the system prompt: a handler adds to the sections that `next` gives it.
struct PromptCompose {
  static constexpr std::string_view kName = "prompt.compose";
  std::string cwd;
  MODRAIL_FIELDS(PromptCompose, cwd)

  struct Answer {
    std::vector<std::string> sections;
    MODRAIL_FIELDS(Answer, sections)
  };
};

// Is the model told of this tool? One that is not offered can still be called, under all guards.
struct ToolOffer {
  static constexpr std::string_view kName = "tool.offer";
  std::string tool;
  MODRAIL_FIELDS(ToolOffer, tool)

  struct Answer {
    bool is_offered = true;
    MODRAIL_FIELDS(Answer, is_offered)
  };
};

using PromptEvents = boost::mp11::mp_list<PromptCompose, ToolOffer>;

}  // namespace modrail

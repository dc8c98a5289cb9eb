modrail_library(mods
  builtin.cpp
  anthropic/anthropic.cpp anthropic/request.cpp anthropic/stream.cpp
  openai/openai.cpp openai/request.cpp openai/stream.cpp
  permissions/permissions.cpp
  script/script.cpp
  support/files.cpp support/glob.cpp support/http.cpp support/model_errors.cpp
  support/model_exchange.cpp support/process.cpp support/retry.cpp support/sse.cpp
  system_prompt/system_prompt.cpp
  workspace/bash.cpp workspace/edit.cpp workspace/glob_tool.cpp workspace/grep.cpp
  workspace/read.cpp workspace/text_edit.cpp workspace/walk.cpp workspace/workspace.cpp)
target_link_libraries(modrail_mods PUBLIC modrail::engine PRIVATE CURL::libcurl PkgConfig::RE2)

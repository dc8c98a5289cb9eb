find_package(CLI11 REQUIRED)

modrail_executable(modrail
  approvals.cpp approver.cpp arguments.cpp check.cpp command.cpp control.cpp fork.cpp live_view.cpp
  main.cpp project.cpp run.cpp sessions.cpp show.cpp terminal.cpp timeline.cpp verify.cpp)
target_link_libraries(modrail PRIVATE modrail::mods CLI11::CLI11)
target_precompile_headers(modrail REUSE_FROM modrail_precompiled)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS MODRAIL_VERSION="${PROJECT_VERSION}")

find_package(CLI11 REQUIRED)

# The debugger's page goes into the program as text, so building it needs no Node.
foreach(part page.html page.css model.js views.js app.js)
  file(READ debug/${part} text)
  # The modules are joined into one.
  string(REGEX REPLACE "\nimport [^\n]*" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(MAKE_C_IDENTIFIER ${part} name)
  set(${name} "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS debug/${part})
endforeach()
configure_file(debug/assets.hpp.in generated/debug_assets.hpp @ONLY)

modrail_executable(modrail
  approvals.cpp approver.cpp arguments.cpp backtest.cpp check.cpp command.cpp control.cpp diff.cpp
  exchange.cpp fork.cpp live_view.cpp main.cpp project.cpp replay.cpp run.cpp sessions.cpp show.cpp
  terminal.cpp timeline.cpp verify.cpp why.cpp
  debug/debug.cpp debug/feed.cpp debug/server.cpp)
target_include_directories(modrail SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(modrail PRIVATE modrail::mods CLI11::CLI11)
target_precompile_headers(modrail REUSE_FROM modrail_precompiled)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS MODRAIL_VERSION="${PROJECT_VERSION}")

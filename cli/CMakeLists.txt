find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(templates/|main.cpp|write_manual.cpp)")
modrail_library(cli ${sources})
modrail_embed(modrail_cli template_files kTemplateFiles ${CMAKE_CURRENT_SOURCE_DIR}/templates)
target_link_libraries(modrail_cli PUBLIC modrail::mods PRIVATE modrail::debugger modrail::testing PkgConfig::RE2 $<BUILD_INTERFACE:CLI11::CLI11>)
# libedit is loaded at its first use, by a name that differs between distributions.
pkg_check_modules(EDIT REQUIRED libedit)
file(REAL_PATH "${EDIT_LINK_LIBRARIES}" libedit)
string(REGEX MATCH "libedit[.]so[.][0-9]+" libedit "${libedit}")
target_include_directories(modrail_cli SYSTEM PRIVATE ${EDIT_INCLUDE_DIRS})
target_compile_definitions(modrail_cli PRIVATE MODRAIL_LIBEDIT="${libedit}")
if(MODRAIL_WITH_POSTGRES)
  target_link_libraries(modrail_cli PRIVATE modrail::postgres)
endif()
# A shared-object mod takes the engine's code from the program.
target_link_options(modrail_cli INTERFACE -rdynamic)
cmake_path(GET CMAKE_CXX_COMPILER FILENAME compiler)
target_compile_definitions(modrail_cli PRIVATE MODRAIL_COMPILER="${compiler}")

modrail_executable(modrail main.cpp)
target_link_libraries(modrail PRIVATE modrail::cli)
modrail_reuse_headers(modrail small)
add_dependencies(modrail modrail_executor)

modrail_executable(write_manual write_manual.cpp)
target_link_libraries(write_manual PRIVATE modrail::cli CLI11::CLI11)
set(manual modrail.1 modrail.bash modrail.zsh modrail.fish)
list(TRANSFORM manual PREPEND ${PROJECT_BINARY_DIR}/manual/)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${manual} COMMAND write_manual ${PROJECT_BINARY_DIR}/manual
                   DEPENDS write_manual VERBATIM)
add_custom_target(modrail_manual ALL DEPENDS ${manual})

# The compiler for mods in TypeScript, which scripts/setup fetches. Without it they take PATH's.
file(GLOB MODRAIL_ESBUILD_FOR_MODS CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/build/npm-esbuild/node_modules/@esbuild/*/bin/esbuild)
if(MODRAIL_ESBUILD_FOR_MODS)
  configure_file(${MODRAIL_ESBUILD_FOR_MODS} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/modrail-esbuild COPYONLY)
  set(MODRAIL_ESBUILD_FOR_MODS ${MODRAIL_ESBUILD_FOR_MODS} PARENT_SCOPE)
endif()

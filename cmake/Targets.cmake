# Settings shared by the project's own targets. None of them reaches an embedder's code.
function(modrail_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE
    -fPIC -pthread -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
    $<$<BOOL:${MODRAIL_WARNINGS_AS_ERRORS}>:-Werror>
    # Lets ccache reuse objects that were built against a precompiled header.
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  target_link_libraries(${target} PRIVATE Boost::headers nlohmann_json::nlohmann_json
                        Threads::Threads absl::strings absl::str_format absl::time)
endfunction()

# Asio and nlohmann_json are parsed once for each of three kinds of target:
#   lower  the libraries beneath the engine
#   fast   the engine, and what measures it; these have modrail's own headers too
#   small  all above the engine. It mostly waits, and -Os compiles it in two thirds of the time
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
set(MODRAIL_SMALL $<$<CONFIG:Release>:-Os>)
set(MODRAIL_PRECOMPILED_HEADERS
  <any> <filesystem> <functional> <map> <optional> <set> <variant> <absl/strings/str_format.h>
  <boost/asio/awaitable.hpp> <boost/asio/co_spawn.hpp> <boost/asio/io_context.hpp>
  <boost/asio/steady_timer.hpp> <boost/asio/use_awaitable.hpp> <boost/describe.hpp>
  <boost/outcome/basic_result.hpp> <nlohmann/json.hpp> <re2/re2.h>)
if(MODRAIL_ONLY_FOR_LINT)
  list(TRANSFORM MODRAIL_PRECOMPILED_HEADERS PREPEND "#include " OUTPUT_VARIABLE includes)
  list(JOIN includes "\n" includes)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/libraries.hpp CONTENT "${includes}\n")
endif()
foreach(kind lower fast small)
  set(target modrail_headers_${kind})
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  modrail_configure(${target})
  target_precompile_headers(${target} PRIVATE ${MODRAIL_PRECOMPILED_HEADERS})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/include
    base/include kernel/include events/include persistence/include engine/include)
  list(APPEND MODRAIL_PRECOMPILED_HEADERS <modrail/base/async.hpp> <modrail/runner.hpp>)
endforeach()
target_compile_options(modrail_headers_small PRIVATE ${MODRAIL_SMALL})
target_precompile_headers(modrail_headers_small PRIVATE
  <fstream> <iostream> <boost/asio/posix/stream_descriptor.hpp>)

function(modrail_reuse_headers target kind)
  target_precompile_headers(${target} REUSE_FROM modrail_headers_${kind})
  if(kind STREQUAL small)
    target_compile_options(${target} PRIVATE ${MODRAIL_SMALL})
  endif()
  # ccache preprocesses the headers, and so must find those of libraries that these do not link.
  if(target MATCHES "^modrail_(platform|rules|environments|executor)$")
    target_include_directories(${target} PRIVATE
      $<TARGET_PROPERTY:modrail_headers_small,INCLUDE_DIRECTORIES>)
  endif()
endfunction()

# Adds the library modrail::NAME, with its public headers, if it has any, in include/.
function(modrail_library name)
  add_library(modrail_${name} STATIC ${ARGN})
  add_library(modrail::${name} ALIAS modrail_${name})
  modrail_configure(modrail_${name})
  set_target_properties(modrail_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY MODRAIL_LIBRARIES modrail_${name})
  target_include_directories(modrail_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(modrail_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
  if(name MATCHES "^(platform|rules|environments|snapshots|mods|testing|views|server|debugger|cli)$")
    modrail_reuse_headers(modrail_${name} small)
  elseif(name STREQUAL engine)
    modrail_reuse_headers(modrail_${name} fast)
  else()
    modrail_reuse_headers(modrail_${name} lower)
  endif()
endfunction()

function(modrail_executable target)
  add_executable(${target} ${ARGN})
  modrail_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

# Writes the header NAME.hpp, in which `variable` lists each file beneath `folder` with its text.
function(modrail_embed target name variable folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  list(FILTER files EXCLUDE REGEX "__pycache__")
  set(entries "")
  foreach(file ${files})
    file(READ ${folder}/${file} text)
    string(APPEND entries "{\"${file}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
  endforeach()
  file(CONFIGURE OUTPUT generated/${name}.hpp @ONLY CONTENT "#pragma once
#include <string_view>
#include <utility>
inline constexpr std::pair<std::string_view, std::string_view> ${variable}[] = {
@entries@};
")
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

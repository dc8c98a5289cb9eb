# A project of someone else's. With -DPLACE=... it builds that clone of modrail, and otherwise finds it.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(PLACE)
  include(FetchContent)
  FetchContent_Declare(modrail SOURCE_DIR ${PLACE} BINARY_DIR ${PLACE}/build/release)
  FetchContent_MakeAvailable(modrail)
else()
  find_package(modrail 0.1 REQUIRED COMPONENTS postgres)
  # Each installed header finds all that it includes.
  get_target_property(include modrail::engine INTERFACE_INCLUDE_DIRECTORIES)
  file(GLOB_RECURSE headers RELATIVE ${include} ${include}/*.hpp)
  list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
  file(WRITE ${PROJECT_BINARY_DIR}/headers.cpp ${headers} "int main() { return modrail::RunCommandLine(0, nullptr); }")
  add_executable(headers ${PROJECT_BINARY_DIR}/headers.cpp)
  target_link_libraries(headers PRIVATE modrail::cli)
endif()

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE modrail::mods)
modrail_add_mod(protected_paths protected_paths.cpp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
modrail_library(snapshots ${sources})
target_link_libraries(modrail_snapshots PUBLIC modrail::engine modrail::environments
  PRIVATE modrail::platform modrail::rules OpenSSL::Crypto PkgConfig::RE2)
# libgit2 is loaded at its first use, so only its headers are needed.
target_include_directories(modrail_snapshots SYSTEM PRIVATE ${GIT2_INCLUDE_DIRS})

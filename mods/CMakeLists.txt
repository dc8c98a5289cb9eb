file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
modrail_library(mods ${sources})
target_link_libraries(modrail_mods
  PUBLIC modrail::engine modrail::environments modrail::snapshots
  PRIVATE modrail::platform modrail::rules CURL::libcurl PkgConfig::PCRE2 PkgConfig::RE2 PkgConfig::YAML SQLite::SQLite3 ${CMAKE_DL_LIBS})
target_include_directories(modrail_mods SYSTEM PRIVATE ${XML2_INCLUDE_DIRS})
modrail_embed(modrail_mods host_files kHostFiles ${CMAKE_CURRENT_SOURCE_DIR}/remote/hosts)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
modrail_library(rules ${sources})
target_link_libraries(modrail_rules PUBLIC modrail::events PRIVATE modrail::platform PkgConfig::RE2)

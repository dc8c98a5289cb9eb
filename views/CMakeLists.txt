file(GLOB sources CONFIGURE_DEPENDS *.cpp)
modrail_library(views ${sources})
target_link_libraries(modrail_views PUBLIC modrail::mods modrail::platform modrail::rules PRIVATE PkgConfig::RE2)

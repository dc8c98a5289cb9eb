modrail_library(kernel src/bus.cpp src/dispatch.cpp src/frame.cpp src/json_event.cpp src/matcher.cpp)
target_link_libraries(modrail_kernel PUBLIC modrail::base PRIVATE PkgConfig::RE2)

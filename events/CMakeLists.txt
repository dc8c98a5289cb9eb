modrail_library(events src/message.cpp src/record.cpp src/scrub.cpp src/state.cpp)
target_link_libraries(modrail_events PUBLIC modrail::base)

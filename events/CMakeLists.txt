modrail_library(events
  src/conversation.cpp src/message.cpp src/record.cpp src/scrub.cpp src/snapshot.cpp src/state.cpp)
target_link_libraries(modrail_events PUBLIC modrail::base)

modrail_library(engine
  src/batch.cpp src/event_types.cpp src/history.cpp src/host.cpp src/input_schema.cpp
  src/journal.cpp src/leg.cpp src/loop.cpp src/opening.cpp src/pipeline.cpp src/registrar.cpp
  src/runner.cpp src/step.cpp)
target_link_libraries(modrail_engine PUBLIC modrail::kernel modrail::persistence)
target_include_directories(modrail_engine SYSTEM PRIVATE ${VALIJSON_INCLUDE_DIR})
target_compile_definitions(modrail_engine PRIVATE VALIJSON_USE_EXCEPTIONS=1)

modrail_library(engine
  src/agents.cpp src/approval.cpp src/batch.cpp src/context.cpp src/control.cpp src/event_types.cpp
  src/history.cpp src/host.cpp src/inbox.cpp src/input_schema.cpp src/journal.cpp src/leg.cpp
  src/limits.cpp src/loop.cpp src/names.cpp
  src/opening.cpp src/pipeline.cpp src/registrar.cpp src/run.cpp
  src/runner.cpp src/step.cpp src/summary.cpp src/suspension.cpp src/verify.cpp src/wiring.cpp
  src/backtest.cpp src/call_story.cpp src/diff.cpp src/divergence.cpp src/exchange.cpp
  src/replay.cpp src/tape.cpp src/time_travel.cpp src/transcript_reader.cpp)
target_link_libraries(modrail_engine PUBLIC modrail::kernel modrail::persistence PRIVATE PkgConfig::RE2)
target_include_directories(modrail_engine SYSTEM PRIVATE ${VALIJSON_INCLUDE_DIR})
target_compile_definitions(modrail_engine PRIVATE VALIJSON_USE_EXCEPTIONS=1)

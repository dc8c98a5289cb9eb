find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
include(GoogleTest)

# Every day, one part of each sweep is enough; scripts/test --all has them all.
string(JOIN : long_tests Part/*/1 Part/*/2 Part/*/3 Part/*/4 Seeds/ShellParser.*/1 Seeds/ShellParser.*/2
  Seeds/ShellParser.*/3 WithMemoryAndPlans.* *InCppBuildsOutside* Respelt.FlagsAndGlobalOptions*
  *Unruly.AProcessThatDies* *BusConformance.*/Python)

function(modrail_tests target)
  modrail_executable(${target} support/replay_check.cpp support/rig.cpp support/scratch.cpp ${ARGN})
  target_link_libraries(${target} PRIVATE modrail::engine GTest::gmock GTest::gtest_main SQLite::SQLite3
    modrail::postgres PkgConfig::PQ)
  target_precompile_headers(${target} PRIVATE ${MODRAIL_PRECOMPILED_HEADERS} <gmock/gmock.h>)
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  gtest_discover_tests(${target} ${discovery} TEST_FILTER -${long_tests})
  gtest_discover_tests(${target} ${discovery} TEST_FILTER ${long_tests} PROPERTIES LABELS long)
endfunction()

# Python suites that drive the built program from the folder `folder`.
function(modrail_python_tests prefix folder)
  foreach(suite ${ARGN})
    add_test(NAME ${prefix}.${suite} COMMAND python3 -B -m unittest ${suite}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    set_tests_properties(${prefix}.${suite} PROPERTIES SKIP_REGULAR_EXPRESSION "OK \\(skipped"
      ENVIRONMENT "MODRAIL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" LABELS driven)
  endforeach()
endfunction()

if(MODRAIL_THREADED_TESTS_ONLY)
  modrail_tests(modrail_tests
    base/base_test.cpp engine/runner_test.cpp engine/threads_test.cpp
    persistence/sqlite_file_test.cpp persistence/store_test.cpp persistence/task_queue_test.cpp
    persistence/postgres_test.cpp support/postgres.cpp)
  add_library(thread_sanitizer OBJECT support/thread_sanitizer.cpp)
  foreach(program modrail modrail_tests)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:thread_sanitizer>)
  endforeach()
  # The mods work on the threads of the pool, of libcurl and of the store.
  modrail_python_tests(Program program basics_test file_changes_test hook_events_test http_test
    mcp_test memory_test search_test)
  modrail_python_tests(Server server routes_test.OnSqlite routes_test.OnPostgres door_test
    commands_test workers_test)
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS *_test.cpp base/*_test.cpp kernel/*_test.cpp events/*_test.cpp
  persistence/*_test.cpp engine/*_test.cpp platform/*_test.cpp environments/*_test.cpp mods/*_test.cpp cli/*_test.cpp conformance/*_test.cpp)
modrail_tests(modrail_tests ${unit_tests}
  support/loopback_server.cpp support/postgres.cpp support/program.cpp)
target_link_libraries(modrail_tests PRIVATE modrail::testing OpenSSL::SSL PkgConfig::RE2)
set_target_properties(modrail_tests PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(modrail_tests PRIVATE
  MODRAIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MODRAIL_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
# Optimising these tests' own code would cost far more time than it saves.
target_compile_options(modrail_tests PRIVATE -O0)
add_dependencies(modrail_tests modrail example_embed event_reference
                 modrail_with_subject subject protected_paths tests_at_stop)

# The conformance suite's mod is compiled once, for a shared object and for a program.
add_library(subject_code OBJECT conformance/subject.cpp)
modrail_configure(subject_code)
target_link_libraries(subject_code PRIVATE modrail::mods)
modrail_reuse_headers(subject_code small)
modrail_add_mod(subject $<TARGET_OBJECTS:subject_code>)
set_target_properties(subject PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mods)
modrail_executable(modrail_with_subject conformance/linked_main.cpp $<TARGET_OBJECTS:subject_code>)
target_link_libraries(modrail_with_subject PRIVATE modrail::cli)
modrail_reuse_headers(modrail_with_subject small)

modrail_executable(event_reference events/reference.cpp)
target_link_libraries(event_reference PRIVATE modrail::engine PkgConfig::RE2)
target_compile_definitions(event_reference PRIVATE MODRAIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(event_reference PRIVATE -O0)

# These make thousands of runs, so they are optimised.
modrail_tests(durability_tests
  durability/crash_test.cpp durability/faulty_disk.cpp durability/long_session_test.cpp
  durability/simulation_test.cpp durability/world.cpp)
target_link_libraries(durability_tests PRIVATE modrail::mods)

add_test(NAME Page COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/page/page.test.mjs)
set_tests_properties(Page PROPERTIES LABELS long ENVIRONMENT
  "MODRAIL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};MODRAIL_SANITIZED=$<$<BOOL:${MODRAIL_BUILD_FUZZERS}>:1>")

modrail_python_tests(Server server routes_test.OnSqlite routes_test.OnPostgres door_test
  commands_test workers_test chaos_test load_test tries_test damage_test erasure_test
  postgres_test read_only_test workspaces_test)
set_tests_properties(Server.erasure_test Server.postgres_test Server.routes_test.OnPostgres
  Server.tries_test Server.workers_test PROPERTIES LABELS long)
# They count on leases being renewed in time.
set_tests_properties(Server.chaos_test Server.load_test PROPERTIES LABELS long RUN_SERIAL ON)

# The built program as its users meet it, a test for each file.
file(GLOB program_tests CONFIGURE_DEPENDS program/*_test.py)
list(TRANSFORM program_tests REPLACE ".*/(.*)\\.py" "\\1")
modrail_python_tests(Program program ${program_tests})
set(slow approvals_test backtest_test calls_test closing_replay_test debug_approvals_test
  debug_files_test debug_rules_test documents_test failed_guards_test file_changes_test
  hook_install_test hook_resident_test http_test ids_test import_codex_test import_property_test
  import_times_test instructions_test lacks_test lsp_test mcp_conformance_test mcp_features_test
  mcp_hold_test mcp_login_test mcp_test mentions_test mod_agents_test mod_breakdown_test
  mod_calls_test mod_cards_test mod_host_test mod_interface_test mod_leanings_test mod_leeway_test
  mod_prompt_test mod_records_test mod_session_test mod_settings_test mod_shapes_test
  mod_streams_test mod_tests_test mod_values_test mods_at_the_prompt_test monitor_test
  own_calls_test own_turns_test plan_mode_test processes_test prompt_editing_test prompt_loop_test
  questions_test rare_events_test reading_test requests_test responses_test restrictions_test
  rules_test script_reuse_test secrets_test session_choices_test session_commands_test
  session_events_test session_messages_test shell_guards_test skills_test suggest_test teams_test
  terminal_test timer_replay_test titles_test tuning_test web_fetch_test web_search_test
  worktrees_test)
list(TRANSFORM slow PREPEND Program.)
set_tests_properties(${slow} PROPERTIES LABELS long)

# One suite in each kind of environment, and what is particular to each.
modrail_python_tests(Environments environments local_test)
set(slow sandbox_test.Conforms network_test sandbox_test.Files sandbox_test.Processes sandbox_test.Approvals sandbox_test.OrdinaryWork
  sandbox_test.ProjectInTmp pitfalls_test isolation_test worktrees_test container_test ssh_test kubernetes_test)
modrail_python_tests(Environments environments ${slow})
list(TRANSFORM slow PREPEND Environments.)
set_tests_properties(${slow} PROPERTIES LABELS long TIMEOUT 600)

# They take longest, and would otherwise end alone.
set_tests_properties(Environments.container_test Environments.ssh_test Environments.kubernetes_test
  PROPERTIES COST 100)

# The workspace's history.
modrail_python_tests(Snapshots snapshots rewind_test.Conflicts
  without_snapshots_test.Recorded)
set(slow changes_test rewind_test.Flags rewind_test.Reach rewind_test.Interruptions rewind_test.TwoSessions losses_test
  property_test inquiries_test upkeep_test without_snapshots_test.RealHistories
  server_test.Principals server_test.Workers server_test.Bucket)
modrail_python_tests(Snapshots snapshots ${slow})
list(TRANSFORM slow PREPEND Snapshots.)
set_tests_properties(${slow} PROPERTIES LABELS long TIMEOUT 600)

# A start of the program takes a while under ASan, so of the driven suites CI has only these there.
set_tests_properties(Program.basics_test Program.cases_test Program.first_mod_test
  Program.hook_events_test Program.import_hooked_test Server.routes_test.OnSqlite PROPERTIES LABELS "")

# modrail's half of the scenarios, against what Claude Code was seen to do in them.
add_test(NAME Parity COMMAND python3 -B -m unittest --verbose parity_test
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/parity)
set_tests_properties(Parity PROPERTIES LABELS long PROCESSORS 2 TIMEOUT 900 ENVIRONMENT
  "MODRAIL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/program")

# What was written against each release, with nothing but the public headers.
foreach(version 0.1)
  add_library(release_code_${version} OBJECT release/${version}/mod.cpp)
  add_executable(release_${version} release/${version}/program.cpp)
  foreach(target release_code_${version} release_${version})
    modrail_configure(${target})
    modrail_reuse_headers(${target} small)
  endforeach()
  target_link_libraries(release_code_${version} PUBLIC modrail::engine)
  target_link_libraries(release_${version} PRIVATE release_code_${version} modrail::postgres)
  modrail_add_mod(release_mod_${version} $<TARGET_OBJECTS:release_code_${version}>)
  set_target_properties(release_mod_${version} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mods)
endforeach()
add_test(NAME Release COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/release/release_test.py -v)
set_tests_properties(Release PROPERTIES SKIP_REGULAR_EXPRESSION "OK \\(skipped"
  ENVIRONMENT "MODRAIL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  add_test(NAME Compile.AnswerTypes COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
    -Xclang -verify -Xclang -verify-ignore-unexpected=note
    "-I$<JOIN:$<TARGET_PROPERTY:modrail_engine,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
    ${CMAKE_CURRENT_SOURCE_DIR}/compile/answer_type.cpp COMMAND_EXPAND_LISTS)
  set_tests_properties(Compile.AnswerTypes PROPERTIES LABELS long)
endif()
add_test(NAME Compile.CodeDigest
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/compile/code_digest.cmake)

# Each compiles its parser again, with libFuzzer's instrumentation. As tests they make a short,
# seeded run; start one by hand for a long one.
# A reader that needs the rest of its LIBRARY takes the files compiled here in place of that
# library's own. It starts from its SEED, in fuzz/seeds, and makes so many RUNS as a test.
function(modrail_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "LIBRARY;SEED;RUNS" "")
  list(TRANSFORM fuzzer_UNPARSED_ARGUMENTS PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
  if(MODRAIL_ONLY_FOR_LINT)
    set(sources "")
  endif()
  modrail_executable(fuzz_${name} fuzz/${name}.cpp ${sources})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE ${fuzzer_LIBRARY} modrail::base PkgConfig::RE2)
  if(fuzzer_LIBRARY)
    target_link_options(fuzz_${name} PRIVATE LINKER:--allow-multiple-definition)
  endif()
  set(options -runs=40000 -max_len=200 -dict=${CMAKE_CURRENT_SOURCE_DIR}/fuzz/words.dict)
  if(fuzzer_SEED)
    set(options -runs=${fuzzer_RUNS} -seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds/${fuzzer_SEED})
  endif()
  add_test(NAME Fuzz.${name} COMMAND fuzz_${name} -seed=1 ${options})
endfunction()
if(MODRAIL_BUILD_FUZZERS)
  modrail_fuzzer(shell rules/shell/grammar.cpp rules/shell/words.cpp rules/shell/wrappers.cpp
    rules/shell/expansion.cpp rules/shell/flow.cpp rules/shell/knowledge.cpp rules/shell/output.cpp)
  modrail_fuzzer(sse platform/sse.cpp)
  modrail_fuzzer(records base/src/decode.cpp events/src/record.cpp events/src/state.cpp
    events/src/conversation.cpp LIBRARY modrail::events SEED records.txt RUNS 2000)
  target_link_libraries(fuzz_records PRIVATE PkgConfig::SIMDJSON)
  # Names in anonymous namespaces are unique only within a library.
  set_source_files_properties(${PROJECT_SOURCE_DIR}/base/src/decode.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON)
  file(GLOB import_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
    ../engine/src/history/import/*.cpp)
  modrail_fuzzer(transcript ${import_sources} engine/src/history/exchange.cpp
    tests/support/scratch.cpp
    LIBRARY modrail::engine SEED transcript.jsonl RUNS 300)
  target_link_libraries(fuzz_transcript PRIVATE GTest::gmock SQLite::SQLite3 PkgConfig::ZSTD)
  modrail_fuzzer(settings mods/assembly/config/source.cpp mods/assembly/config/layers.cpp
    mods/assembly/config/rules.cpp mods/assembly/config/hook_entries.cpp rules/rule.cpp
    tests/support/scratch.cpp LIBRARY modrail::mods SEED settings.json RUNS 2000)
  target_link_libraries(fuzz_settings PRIVATE SQLite::SQLite3)
endif()

foreach(name loop bus resume)
  modrail_executable(bench_${name} bench/${name}.cpp)
  set_target_properties(bench_${name} PROPERTIES EXCLUDE_FROM_ALL ${MODRAIL_BUILD_FUZZERS})
endforeach()
modrail_reuse_headers(bench_loop fast)
modrail_reuse_headers(bench_resume fast)
modrail_reuse_headers(bench_bus lower)
target_link_libraries(bench_loop PRIVATE modrail::engine SQLite::SQLite3)
target_link_libraries(bench_resume PRIVATE modrail::engine)
target_link_libraries(bench_bus PRIVATE modrail::kernel benchmark::benchmark)

function(modrail_example name)
  modrail_executable(example_${name} ${ARGN})
  target_link_libraries(example_${name} PRIVATE modrail::mods)
  target_precompile_headers(example_${name} REUSE_FROM modrail_precompiled)
endfunction()

add_library(example_mods OBJECT tests_at_stop.cpp)
modrail_configure(example_mods)
target_link_libraries(example_mods PUBLIC modrail::engine)
target_precompile_headers(example_mods REUSE_FROM modrail_precompiled)

modrail_example(embed embed.cpp)

# modrail_add_mod(NAME SOURCE...) builds NAME.so for `modrail --mod`. It is linked against nothing of
# modrail's: the program that loads it has all that.
function(modrail_add_mod name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_SCAN_FOR_MODULES OFF)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} PRIVATE
    $<TARGET_PROPERTY:modrail::mods,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${name} PRIVATE ${MODRAIL_MOD_DEFINITIONS})
endfunction()

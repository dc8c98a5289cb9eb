file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
modrail_library(engine ${sources})
target_link_libraries(modrail_engine PUBLIC modrail::kernel modrail::persistence PRIVATE PkgConfig::RE2
                      PkgConfig::ZSTD)
find_path(VALIJSON_INCLUDE_DIR valijson/validator.hpp REQUIRED)
target_include_directories(modrail_engine SYSTEM PRIVATE ${VALIJSON_INCLUDE_DIR})
target_compile_definitions(modrail_engine PRIVATE VALIJSON_USE_EXCEPTIONS=1)

# A shared-object mod is refused unless it was compiled against the code of these very headers.
file(GLOB_RECURSE mod_headers ../base/include/* ../kernel/include/* ../events/include/*)
foreach(name host provider registrar tool)
  list(APPEND mod_headers ${CMAKE_CURRENT_SOURCE_DIR}/include/modrail/engine/${name}.hpp)
endforeach()
list(APPEND mod_headers ${PROJECT_SOURCE_DIR}/mods/include/modrail/mods/shell.hpp)
include(../cmake/CodeDigest.cmake)
modrail_code_digest(headers_digest ${mod_headers})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mod_headers})
configure_file(../cmake/version.hpp.in ${PROJECT_BINARY_DIR}/include/modrail/version.hpp @ONLY)
target_include_directories(modrail_engine PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

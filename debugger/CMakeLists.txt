# esbuild bundles the page with the system's libraries, and the program carries it as text.
set(MODRAIL_NODE_MODULES /usr/share/nodejs CACHE PATH "The folder with the page's JavaScript libraries")
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
find_program(MODRAIL_ESBUILD esbuild)
if(NOT MODRAIL_ESBUILD)
  message(FATAL_ERROR "The debugger's page needs esbuild. scripts/setup installs it.")
endif()

# Those that the page imports, and those that they import. esbuild finds each by its package.json.
set(notices "The debugger's page includes the following libraries.\n")
foreach(module markdown-it prismjs diff d3-scale d3-array d3-collection d3-color d3-format
    d3-interpolate d3-time d3-time-format)
  set(folder ${MODRAIL_NODE_MODULES}/${module})
  file(GLOB licences ${folder}/LICENSE* /usr/share/doc/node-${module}/copyright)
  if(NOT EXISTS ${folder}/package.json OR NOT licences)
    message(FATAL_ERROR "The debugger's page needs the JavaScript library ${module} in ${folder}, "
      "with its licence. scripts/setup installs it, as the package node-${module}. "
      "To use another folder, set MODRAIL_NODE_MODULES.")
  endif()
  list(GET licences 0 licence)
  file(READ ${licence} text)
  string(APPEND notices "\n======== ${module} ========\n\n${text}")
  list(APPEND modules ${folder}/package.json)
endforeach()
file(CONFIGURE OUTPUT ${generated}/page-licences.txt CONTENT "@notices@" @ONLY)

file(GLOB_RECURSE page CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT ${generated}/debug_assets.hpp
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${MODRAIL_NODE_MODULES}
    ${MODRAIL_ESBUILD} page/main.js --bundle --minify --format=esm --log-level=warning
    --alias:punycode=./page/widgets/no-punycode.js --legal-comments=none
    --outfile=${generated}/page.js
  COMMAND ${CMAKE_COMMAND} -Dgenerated=${generated} -P embed.cmake
  DEPENDS ${page} ${modules} ${generated}/page-licences.txt assets.hpp.in embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Bundling the debugger's page" VERBATIM)
add_custom_target(modrail_page DEPENDS ${generated}/debug_assets.hpp)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
modrail_library(debugger ${sources})
add_dependencies(modrail_debugger modrail_page)
target_link_libraries(modrail_debugger PUBLIC modrail::server)
target_include_directories(modrail_debugger SYSTEM PRIVATE ${generated})

# find_package(modrail), from this build and from an installation. CMake looks beside each folder of
# PATH, so it finds the package wherever the program is found.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${PROJECT_BINARY_DIR}/lib/cmake/modrail)
get_property(libraries GLOBAL PROPERTY MODRAIL_LIBRARIES)
export(TARGETS ${libraries} NAMESPACE modrail:: FILE ${package_folder}/modrailTargets.cmake)
cmake_path(GET CMAKE_CXX_COMPILER FILENAME compiler)
configure_file(cmake/modrailConfig.cmake.in ${package_folder}/modrailConfig.cmake @ONLY)
configure_file(cmake/Dependencies.cmake ${package_folder} COPYONLY)
configure_file(cmake/ModrailMod.cmake ${package_folder} COPYONLY)
write_basic_package_version_file(${package_folder}/modrailConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)

set(package_destination ${CMAKE_INSTALL_LIBDIR}/cmake/modrail)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS ${libraries} EXPORT modrailTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT modrailTargets NAMESPACE modrail:: DESTINATION ${package_destination})
install(DIRECTORY ${package_folder}/ DESTINATION ${package_destination}
  PATTERN modrailTargets* EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
foreach(library ${libraries})
  get_target_property(folder ${library} SOURCE_DIR)
  if(NOT EXISTS ${folder}/include)
    continue()
  endif()
  # These are between our own libraries; no public header includes them.
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE
    REGEX "/(base/late_function|kernel/(bus|event_type|frame))[.]hpp$" EXCLUDE)
endforeach()
install(TARGETS modrail_executor COMPONENT program)
if(NOT TARGET modrail)
  return()
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
set(manual ${PROJECT_BINARY_DIR}/manual)
set(data ${CMAKE_INSTALL_DATADIR})
install(TARGETS modrail)
install(DIRECTORY mods/remote/hosts DESTINATION ${data}/modrail PATTERN __pycache__ EXCLUDE)
install(FILES ${manual}/modrail.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/modrail.bash DESTINATION ${data}/bash-completion/completions RENAME modrail)
install(FILES ${manual}/modrail.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES ${manual}/modrail.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _modrail)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE
  PATTERN build EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES ${PROJECT_BINARY_DIR}/debugger/generated/page-licences.txt TYPE DOC)
include(cmake/Debian.cmake)

# `cpack` makes two packages: the program, and what C++ mods and embedders need.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The modrail authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME modrail)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
# These are loaded at their first use, so the scan does not find them.
string(REGEX MATCH "^[0-9]+[.][0-9]+" git2_release ${GIT2_VERSION})
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS "libcurl4 (>= 7.85), libedit2, libgit2-${git2_release}, libxml2")
if(MODRAIL_WITH_POSTGRES)
  string(APPEND CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS ", libpq5")
endif()
set(CPACK_DEBIAN_PROGRAM_PACKAGE_RECOMMENDS "bubblewrap, ca-certificates, poppler-utils")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS "nodejs (>= 18), openssh-client, podman | docker.io, python3 (>= 3.10)")
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION
  "The modrail program runs an agent, and explains, replays and backtests its runs.\nMods in TypeScript need nodejs, and those in Python python3.")

set(needs "modrail (= ${PROJECT_VERSION})" "libboost1.81-dev | libboost-dev (>= 1.81)" libabsl-dev
  libcurl4-openssl-dev libpcre2-dev libre2-dev libsimdjson-dev libsqlite3-dev libssl-dev
  libxxhash-dev libyaml-cpp-dev libzstd-dev nlohmann-json3-dev pkg-config)
if(MODRAIL_WITH_POSTGRES)
  list(APPEND needs libpq-dev)
endif()
string(REGEX MATCH "^[0-9]+" major ${CMAKE_CXX_COMPILER_VERSION})
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND needs clang-${major})
else()
  list(APPEND needs g++-${major})
endif()
list(JOIN needs ", " CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libmodrail-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_RECOMMENDS "cmake (>= 3.25)")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SUGGESTS libgtest-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The libraries and headers for mods in C++, and for embedding.")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

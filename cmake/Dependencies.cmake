# Each library comes from the system if it is there, and otherwise from a pinned release, linked statically.
# The pins are the versions in Debian 12.
include(FetchContent)

# anydnn_require(package target repository tag version [SOURCES_ONLY] [SET option=value...])
function(anydnn_require package target repository tag version)
  if(TARGET ${target})
    return()  # a parent project has brought its own
  endif()
  cmake_parse_arguments(arg SOURCES_ONLY "" SET ${ARGN})
  set(subfolder "")
  if(arg_SOURCES_ONLY)
    set(subfolder SOURCE_SUBDIR none)
  endif()

  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)  # hidden visibility for static libraries too
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # option() yields to the variables below
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)  # or CMake 4 refuses the older releases
  foreach(setting IN LISTS arg_SET)
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()

  FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON ${subfolder} SYSTEM FIND_PACKAGE_ARGS ${version})
  FetchContent_MakeAvailable(${package})
  FetchContent_GetProperties(${package} SOURCE_DIR source)
  if(source AND NOT arg_SOURCES_ONLY)
    # Build only what we link, and install nothing.
    set_property(DIRECTORY ${source} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

find_package(Threads REQUIRED)

anydnn_require(hwy hwy::hwy google/highway 1.0.3 1.0.3
               SET HWY_ENABLE_CONTRIB=OFF HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_INSTALL=OFF HWY_ENABLE_TESTS=OFF
                   CMAKE_POLICY_DEFAULT_CMP0126=NEW)  # since it declares those with set(CACHE)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()
anydnn_require(fmt fmt::fmt fmtlib/fmt 9.1.0 9.1)

if(ANYDNN_BUILD_CLI)
  anydnn_require(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.1.2 2.1)
  anydnn_require(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json v3.11.2 3.11)
endif()

if(ANYDNN_BUILD_CLI OR ANYDNN_BUILD_TESTS)
  # zlib's own build would add its tests to ours.
  anydnn_require(ZLIB ZLIB::ZLIB madler/zlib v1.2.13 1.2.11 SOURCES_ONLY)
  if(NOT TARGET ZLIB::ZLIB)
    FetchContent_GetProperties(ZLIB)
    enable_language(C)
    file(GLOB zlib_sources ${zlib_SOURCE_DIR}/*.c)
    add_library(anydnn_zlib STATIC ${zlib_sources})
    target_compile_definitions(anydnn_zlib PRIVATE HAVE_UNISTD_H)
    target_include_directories(anydnn_zlib SYSTEM PUBLIC ${zlib_SOURCE_DIR})
    add_library(ZLIB::ZLIB ALIAS anydnn_zlib)
  endif()
endif()

if(ANYDNN_BUILD_TESTS)
  anydnn_require(GTest GTest::gtest google/googletest release-1.12.1 1.12
                 SET BUILD_GMOCK=OFF INSTALL_GTEST=OFF)
endif()

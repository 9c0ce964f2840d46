# Each library comes from the system if it is there, and otherwise from a pinned release, linked statically.
# The pins are the versions in Debian 12.
include(FetchContent)

# anydnn_require(package target repository tag version [OPTION=value...])
function(anydnn_require package target repository tag version)
  if(TARGET ${target})
    return()  # a parent project has brought its own
  endif()
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)  # hidden visibility for static libraries too
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # option() yields to the variables below
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)  # or CMake 4 refuses the older releases
  foreach(setting IN LISTS ARGN)
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()

  FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON SYSTEM FIND_PACKAGE_ARGS ${version})
  FetchContent_MakeAvailable(${package})
  FetchContent_GetProperties(${package} SOURCE_DIR source)
  if(source)
    # Build only what we link, and install nothing.
    set_property(DIRECTORY ${source} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

find_package(Threads REQUIRED)

anydnn_require(hwy hwy::hwy google/highway 1.0.3 1.0.3
               HWY_ENABLE_CONTRIB=OFF HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_INSTALL=OFF HWY_ENABLE_TESTS=OFF)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()
anydnn_require(fmt fmt::fmt fmtlib/fmt 9.1.0 9.1)

if(ANYDNN_BUILD_CLI)
  anydnn_require(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.1.2 2.1)
  anydnn_require(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json v3.11.2 3.11)
endif()

if(ANYDNN_BUILD_CLI OR ANYDNN_BUILD_TESTS)
  anydnn_require(ZLIB ZLIB::ZLIB madler/zlib v1.2.13 1.2.11)
  if(NOT TARGET ZLIB::ZLIB)
    FetchContent_GetProperties(ZLIB)
    target_include_directories(zlibstatic SYSTEM INTERFACE ${zlib_SOURCE_DIR} ${zlib_BINARY_DIR})
    add_library(ZLIB::ZLIB ALIAS zlibstatic)
  endif()
endif()

if(ANYDNN_BUILD_TESTS)
  anydnn_require(GTest GTest::gtest google/googletest release-1.12.1 1.12 BUILD_GMOCK=OFF INSTALL_GTEST=OFF)
endif()

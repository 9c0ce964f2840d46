# Every source file of these folders goes into the library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.cc core/*.cc cpu/*.cc ops/*.cc planner/*.cc)

add_library(anydnn_objects OBJECT ${sources})
target_include_directories(anydnn_objects PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(anydnn_objects PUBLIC anydnn_options hwy::hwy fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(anydnn_objects PRIVATE ANYDNN_VERSION="${PROJECT_VERSION}")
# Kernels say where they fuse a multiplication and an addition, so that a loop and its tail round alike.
target_compile_options(anydnn_objects PRIVATE -ffp-contract=off)
include(${PROJECT_SOURCE_DIR}/cmake/Simd.cmake)

add_library(anydnn SHARED)
add_library(anydnn::anydnn ALIAS anydnn)
target_link_libraries(anydnn PRIVATE anydnn_objects)
target_include_directories(anydnn PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(anydnn PUBLIC cxx_std_20)
set_target_properties(anydnn PROPERTIES VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(LINUX)
  # Workers sleep in the library's code until the process ends, so dlclose must leave it loaded.
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(anydnn PRIVATE LINKER:-z,nodelete "-Wl,--version-script=${exports}")
  set_target_properties(anydnn PROPERTIES LINK_DEPENDS ${exports})
endif()

add_subdirectory(cuda)

# The oracle and the code that compares with it, for the command and the tests. They see only the public API.
if(ANYDNN_BUILD_CLI OR ANYDNN_BUILD_TESTS)
  file(GLOB check_sources CONFIGURE_DEPENDS check/*.cc reference/*.cc)
  add_library(anydnn_check STATIC ${check_sources})
  target_include_directories(anydnn_check PUBLIC .)
  target_link_libraries(anydnn_check PUBLIC anydnn anydnn_options fmt::fmt)
endif()

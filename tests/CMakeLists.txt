add_subdirectory(emulator)

# Tests spend their time in the library, so their own code is compiled for a short build.
add_compile_options(-O1)

add_library(anydnn_test_surroundings STATIC support/surroundings.cc)
target_include_directories(anydnn_test_surroundings PUBLIC .)
target_link_libraries(anydnn_test_surroundings PUBLIC anydnn_options)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
list(FILTER support_sources EXCLUDE REGEX "/surroundings.cc$")
add_library(anydnn_test_support STATIC ${support_sources})
target_link_libraries(anydnn_test_support PUBLIC anydnn_check anydnn_test_surroundings GTest::gtest)

# A file's tests are one program and one CTest test: tests/conv_test.cc is conv_test.
function(anydnn_add_test source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS cpu TIMEOUT 900)
endfunction()

# These see only the public API and the reference.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
foreach(source IN LISTS sources)
  anydnn_add_test(${source} anydnn_test_support)
endforeach()

anydnn_add_test(examples/demo_test.cc anydnn_test_support anydnn_examples ZLIB::ZLIB)

# These reach inside, so they link the library's objects in its place.
file(GLOB sources CONFIGURE_DEPENDS internal/*_test.cc)
foreach(source IN LISTS sources)
  anydnn_add_test(${source} anydnn_objects anydnn_test_surroundings)
endforeach()

anydnn_add_test(emulator/emulator_test.cc anydnn_emulator)
add_subdirectory(cuda)

if(ANYDNN_BUILD_CLI)
  add_executable(reference_dump EXCLUDE_FROM_ALL tools/reference_dump.cc)
  target_link_libraries(reference_dump PRIVATE anydnn_test_support nlohmann_json::nlohmann_json)
endif()

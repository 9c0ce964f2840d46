# Tests spend their time in the library, so their own code is compiled for a short build.
add_compile_options(-O1)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(anydnn_test_support STATIC ${support_sources})
target_include_directories(anydnn_test_support PUBLIC .)
target_link_libraries(anydnn_test_support PUBLIC anydnn_check GTest::gtest)

# A file's tests are one program and one CTest test: tests/conv_test.cc is conv_test.
function(anydnn_add_test source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS cpp TIMEOUT 900)
endfunction()

# These see only the public API and the reference.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
foreach(source IN LISTS sources)
  anydnn_add_test(${source} anydnn_test_support)
endforeach()

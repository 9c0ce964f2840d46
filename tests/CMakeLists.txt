# Every *_test.cc here, and what they share in support/. They see only the public API and the reference.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
if(sources)
  add_executable(anydnn_tests ${sources})
  target_include_directories(anydnn_tests PRIVATE .)
  target_link_libraries(anydnn_tests PRIVATE anydnn_check GTest::gtest_main GTest::gmock)
endif()

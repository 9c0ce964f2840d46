# A user's project. It takes anydnn from ANYDNN_SOURCE if that is given, and otherwise from an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(ANYDNN_SOURCE)
  add_subdirectory(${ANYDNN_SOURCE} anydnn)
else()
  find_package(anydnn 0.1 REQUIRED)
endif()

add_executable(convolution ../../examples/convolution.cc)
target_link_libraries(convolution PRIVATE anydnn::anydnn)

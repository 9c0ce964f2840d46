# Enables nvcc, and defines anydnn_cuda_toolkit for whatever calls CUDA or cuBLAS, if ANYDNN_CUDA allows.
if(NOT ANYDNN_CUDA)
  return()
endif()

# Under AUTO, a missing part only leaves the module out.
macro(anydnn_cuda_needs what)
  if(NOT ANYDNN_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "ANYDNN_CUDA is on, but the CUDA back end needs ${what}")
  endif()
  message(STATUS "Building without the CUDA back end, which needs ${what}")
  return()
endmacro()

if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)  # it may have been installed since
  find_program(ANYDNN_NVCC nvcc)
  if(ANYDNN_NVCC OR DEFINED ENV{CUDACXX})
    include(CheckLanguage)
    check_language(CUDA)
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  anydnn_cuda_needs("a working nvcc on the PATH")
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # the last also as PTX, which newer GPUs compile on loading
endif()
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner)
if(NOT banner MATCHES "release ([0-9]+)" OR CMAKE_MATCH_1 LESS 13)
  anydnn_cuda_needs("nvcc 13 or later")
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)

set(ANYDNN_CUBLAS_ROOT "" CACHE PATH "Where cuBLAS's include and lib are, if the toolkit lacks it")
find_path(ANYDNN_CUBLAS_INCLUDE cublas_v2.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${ANYDNN_CUBLAS_ROOT}/include)
find_library(ANYDNN_CUBLAS_LIBRARY NAMES cublas libcublas.so.13 NAMES_PER_DIR HINTS ${ANYDNN_CUBLAS_INCLUDE}/../lib ${ANYDNN_CUBLAS_INCLUDE}/../lib64)
if(NOT ANYDNN_CUBLAS_INCLUDE OR NOT ANYDNN_CUBLAS_LIBRARY)
  anydnn_cuda_needs("cuBLAS, in the toolkit or below ANYDNN_CUBLAS_ROOT")
endif()
find_library(ANYDNN_CUDART_LIBRARY cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)

# CMake learned nvcc's flag for C++20 in 3.25.2.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})

add_library(anydnn_cuda_toolkit INTERFACE)
target_include_directories(anydnn_cuda_toolkit SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${ANYDNN_CUBLAS_INCLUDE})
target_link_libraries(anydnn_cuda_toolkit INTERFACE ${ANYDNN_CUBLAS_LIBRARY} ${ANYDNN_CUDART_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} rt)

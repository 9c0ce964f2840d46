# The CUDA back end is a module that the library loads on first use. The tests build the same sources a second time.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.cu)

add_library(anydnn_cuda_sources INTERFACE)
# The library does not export these three, so the module has copies.
target_sources(anydnn_cuda_sources INTERFACE ${sources} ../core/nest.cc ../core/text.cc ../ops/conv_geometry.cc)
target_include_directories(anydnn_cuda_sources INTERFACE ..)
target_link_libraries(anydnn_cuda_sources INTERFACE anydnn anydnn_options fmt::fmt)
set(exports ${PROJECT_SOURCE_DIR}/cmake/cuda-exports.map)
target_link_options(anydnn_cuda_sources INTERFACE LINKER:--no-undefined "-Wl,--version-script=${exports}")
set_target_properties(anydnn_cuda_sources PROPERTIES INTERFACE_LINK_DEPENDS ${exports})

if(TARGET anydnn_cuda_toolkit)
  add_library(anydnn_cuda MODULE)
  target_link_libraries(anydnn_cuda PRIVATE anydnn_cuda_sources anydnn_cuda_toolkit)
  set(flags --expt-relaxed-constexpr --fmad=false -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
  if(ANYDNN_WERROR AND NOT ANYDNN_CUDA STREQUAL "AUTO")  # whatever nvcc happens to be there may spill a register
    list(APPEND flags --Werror=all-warnings)
  endif()
  target_compile_options(anydnn_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
  set_target_properties(anydnn_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # clang-tidy reads the emulated build
  # fmt 9 turns constexpr off for nvcc, but not the consteval that depends on it.
  target_compile_definitions(anydnn_cuda PRIVATE FMT_USE_CONSTEXPR=1)
  # Beside the library, and still able to find a cuBLAS that is not in a system folder.
  set_target_properties(anydnn_cuda PROPERTIES SUFFIX .so.${PROJECT_VERSION} INSTALL_RPATH $ORIGIN
                        INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:anydnn>)
endif()

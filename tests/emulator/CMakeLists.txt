add_library(anydnn_emulator STATIC fiber.cc grid.cc)
target_include_directories(anydnn_emulator PUBLIC ..)
target_link_libraries(anydnn_emulator PUBLIC anydnn_hostcuda anydnn_options)

# The CUDA module, compiled for the CPU. ANYDNN_CUDA_MODULE makes the library load it in place of the real one.
add_library(anydnn_cuda_emulated MODULE)
target_link_libraries(anydnn_cuda_emulated PRIVATE anydnn_cuda_sources anydnn_emulator)

get_target_property(kernels anydnn_cuda_sources INTERFACE_SOURCES)
list(FILTER kernels INCLUDE REGEX "\\.cu$")
# The arithmetic is the GPU's: nothing is fused but fmaf(), which without the instruction is a slow call.
set(as_cuda -include ${CMAKE_CURRENT_SOURCE_DIR}/cuda_language.h -ffp-contract=off -fno-strict-aliasing -Wno-unknown-pragmas)
anydnn_host_macros(macros)
if(macros MATCHES "__FMA__" AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND as_cuda -mfma)
endif()
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${as_cuda}")

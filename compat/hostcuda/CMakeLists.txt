# Stand-ins for the CUDA runtime and cuBLAS, on host memory. The emulated CUDA module runs on them.
add_library(anydnn_hostcuda SHARED cublas.cc runtime.cc)
target_include_directories(anydnn_hostcuda PUBLIC . include)
target_link_libraries(anydnn_hostcuda PRIVATE anydnn anydnn_options)

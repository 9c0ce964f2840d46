# The comparison's C++ workers. bench/run.sh builds those that it needs; nothing else does.

add_library(bench_worker STATIC workers/conv_inputs.cc workers/spot_check.cc workers/worker.cc)
target_link_libraries(bench_worker PUBLIC anydnn_check PRIVATE nlohmann_json::nlohmann_json)

add_executable(bench_anydnn workers/anydnn.cc)
target_link_libraries(bench_anydnn PRIVATE bench_worker)

add_executable(bench_planning workers/planning.cc)
target_link_libraries(bench_planning PRIVATE anydnn_check)

# The limit is the CPU's, whatever the library was built for.
add_executable(bench_fma_limit workers/fma_limit.cc)
target_compile_options(bench_fma_limit PRIVATE -O3 -march=native -ffp-contract=fast)
target_link_libraries(bench_fma_limit PRIVATE anydnn_options Threads::Threads)

add_executable(bench_copy workers/copy_limit.cc)
target_compile_options(bench_copy PRIVATE -O3 -march=native -fopenmp)
target_link_libraries(bench_copy PRIVATE bench_worker -fopenmp)

set(ANYDNN_BENCH_ONEDNN "" CACHE PATH "The prefix of oneDNN 3.x, for the comparison")
if(ANYDNN_BENCH_ONEDNN)
  add_executable(bench_onednn workers/onednn.cc workers/onednn_norm.cc)
  target_include_directories(bench_onednn SYSTEM PRIVATE ${ANYDNN_BENCH_ONEDNN}/include)
  target_link_directories(bench_onednn PRIVATE ${ANYDNN_BENCH_ONEDNN}/lib)
  target_link_libraries(bench_onednn PRIVATE bench_worker -l:libdnnl.so.3)
endif()

# The system's oneDNN 2.x, the last to have Winograd on x86.
add_executable(bench_onednn_winograd workers/onednn.cc)
target_compile_definitions(bench_onednn_winograd PRIVATE ANYDNN_BENCH_WINOGRAD)
target_link_libraries(bench_onednn_winograd PRIVATE bench_worker -l:libdnnl.so.2)

# The test programs whose tables and promises hold for every back end run again on the CUDA one.
set(programs activation conv demo matmul norm pool softmax tune
             promise_accuracy promise_memory promise_repeatability)

# anydnn_run_on_cuda(label program [VARIABLE=value...]) is the CTest test PROGRAM.LABEL.
function(anydnn_run_on_cuda label program)
  add_test(NAME ${program}.${label} COMMAND ${program} --gtest_brief=1)
  set_tests_properties(${program}.${label} PROPERTIES LABELS ${label} TIMEOUT 900
                       ENVIRONMENT "ANYDNN_TEST_DEVICE=cuda;${ARGN}")
endfunction()

set(emulated ANYDNN_CUDA_MODULE=$<TARGET_FILE:anydnn_cuda_emulated>)
add_executable(cuda_emulated_test cuda_test.cc)
target_link_libraries(cuda_emulated_test PRIVATE anydnn_test_support anydnn_hostcuda GTest::gtest_main)
foreach(program IN LISTS programs ITEMS cuda_emulated)
  anydnn_run_on_cuda(emulated ${program}_test ${emulated})
endforeach()

# Under the sanitizers emulation is twenty times slower. The memory test has the same large problems.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set_property(TEST promise_accuracy_test.emulated APPEND PROPERTY ENVIRONMENT ANYDNN_TEST_ROUNDS=40)
  set_tests_properties(promise_repeatability_test.emulated PROPERTIES DISABLED ON)
endif()

# Large problems, cut as for an H100.
set_property(TEST promise_memory_test.emulated APPEND PROPERTY ENVIRONMENT ANYDNN_TEST_PROCESSORS=132)

add_test(NAME barriers.emulated WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src/cuda
         COMMAND ${PROJECT_SOURCE_DIR}/tests/emulator/without_each_barrier.sh $<TARGET_FILE:promise_accuracy_test>
                 --gtest_filter=*HoldsOnRandomProblems* --gtest_fail_fast --gtest_brief=1)
set_tests_properties(barriers.emulated PROPERTIES LABELS emulated TIMEOUT 900
                     ENVIRONMENT "ANYDNN_TEST_DEVICE=cuda;ANYDNN_TEST_ROUNDS=8;${emulated}")

if(TARGET anydnn_cuda)
  add_executable(cuda_test cuda_test.cc)
  target_link_libraries(cuda_test PRIVATE anydnn_test_support anydnn_cuda_toolkit GTest::gtest_main)
  add_dependencies(cuda_test anydnn_cuda)
  if(TARGET anydnn_cli)
    # The real module loads, and gets as far as this machine allows.
    add_test(NAME module_loads COMMAND anydnn_cli info --device cuda)
    set_tests_properties(module_loads PROPERTIES ENVIRONMENT ANYDNN_CUDA_MODULE= PASS_REGULAR_EXPRESSION
                         "^anydnn: cuda: (there is no NVIDIA driver|the driver shows no GPU)[^\n]*\n$;sm_[0-9]+")
  endif()
endif()

if(ANYDNN_TEST_GPU)
  if(NOT TARGET anydnn_cuda)
    message(FATAL_ERROR "ANYDNN_TEST_GPU needs the CUDA back end; ANYDNN_CUDA=ON says what that lacks")
  endif()
  foreach(program IN LISTS programs ITEMS cuda)
    anydnn_run_on_cuda(gpu ${program}_test ANYDNN_CUDA_MODULE=)
  endforeach()
  set_tests_properties(cuda_test.gpu PROPERTIES RUN_SERIAL ON)  # it takes all the GPU's memory
endif()

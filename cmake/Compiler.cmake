set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(ANYDNN_CCACHE ccache)
  if(ANYDNN_CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${ANYDNN_CCACHE})
  endif()
endif()

# What every target of this project is compiled with. Dependencies are not.
add_library(anydnn_options INTERFACE)
target_compile_options(anydnn_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;$<$<BOOL:${ANYDNN_WERROR}>:-Werror>>")

# What -march=native would define. Nothing is compiled with it.
function(anydnn_host_macros result)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE macros ERROR_QUIET)
  set(${result} "${macros}" PARENT_SCOPE)
endfunction()

# Tells Highway which targets to compile. Its baseline for the platform is always among them.
set(targets HWY_AVX3 HWY_AVX2 HWY_SSE4)
if(ANYDNN_SIMD STREQUAL "host")
  anydnn_host_macros(macros)
  if(macros MATCHES "__AVX512BW__")
    set(targets HWY_AVX3)
  elseif(macros MATCHES "__AVX2__")
    set(targets HWY_AVX2)
  else()
    set(targets HWY_SSE4)
  endif()
elseif(NOT ANYDNN_SIMD STREQUAL "all")
  message(FATAL_ERROR "ANYDNN_SIMD is '${ANYDNN_SIMD}', but must be 'all' or 'host'")
endif()
list(JOIN targets "|" targets)
target_compile_definitions(anydnn_objects PUBLIC
  "HWY_DISABLED_TARGETS=(~(${targets}|HWY_NEON|HWY_EMU128|HWY_SCALAR))")

# Every aarch64 CPU has NEON, so this turns Highway's dispatch off there. With it on, the NEON target needs
# the cryptography extension, and GCC cannot construct a std::array of its vectors.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  target_compile_definitions(anydnn_objects PUBLIC TOOLCHAIN_MISS_SYS_AUXV_H)
endif()

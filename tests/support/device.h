// The same test programs serve every back end. ANYDNN_TEST_DEVICE=cuda turns them to the CUDA one.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "anydnn/anydnn.h"

namespace anydnn::test {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

Device tested_device();

// The kinds of kernel that there are to test: the SIMD targets of the CPU, or one without a name for a GPU.
std::vector<std::string> tested_targets();

// On the tested device. A GPU ignores what `options` says about the CPU.
Context tested_context(const std::string& target = {}, ContextOptions options = {});

// The problem in f32 if the tested device has no other type, so that every row of a table counts there too.
Problem as_tested(Problem problem);

// Those of an operation that the tested device has.
std::vector<Pass> tested_passes(const Operation& operation);

// A GPU's copy of some host memory, byte for byte.
class Mirror {
 public:
  // A whole number of floats.
  Mirror(const Context& context, std::span<std::byte> host);

  // The same view of the copy.
  Tensor of(const ConstTensor& host) const;
  std::span<std::byte> of(std::span<std::byte> host) const;

  // Whether the GPU has written something else to it.
  bool differs() const;
  // Brings that back to the host.
  void fetch() const;

 private:
  Context context_;
  std::span<std::byte> host_;
  Array copy_;
};

// Runs a problem on tensors that are on the host, wherever the context is.
void run_from_host(const Context& context, const Problem& problem, Arguments arguments);

template <class Op>
void forward_from_host(const Context& context, const Op& op, const typename Op::Forward& args) {
  run_from_host(context, {op, Pass::forward}, args.arguments());
}

template <class Op>
void backward_from_host(const Context& context, const Op& op, const typename Op::Backward& args) {
  run_from_host(context, {op, Pass::backward}, args.arguments());
}

}  // namespace anydnn::test

#define ANYDNN_SKIP_UNLESS_ON(device) \
  if (::anydnn::test::tested_device() != (device)) GTEST_SKIP() << "only for " << to_string(device)

// The subcommands. Each returns the exit status, and throws if its input is bad.
#pragma once

#include "options.h"

namespace anydnn::cli {

inline constexpr int exit_failed = 1;  // a result was wrong, or a problem could not be run
inline constexpr int exit_bad_input = 2;

int run_info(const Options& options);
int run_explain(const Options& options);
int run_check(const Options& options);
int run_bench(const Options& options);
int run_tune(const Options& options);

}  // namespace anydnn::cli

#pragma once

#include <functional>
#include <span>

#include "options.h"
#include "trial.h"

namespace anydnn::cli {

// Tries every selected problem, lets `measure` add to its trials, and prints them as text or JSON.
// Returns the exit status.
int report_trials(const Options& options, const std::function<void(std::span<Trial>)>& measure = {});

}  // namespace anydnn::cli

#pragma once

#include "anydnn/context.h"
#include "ops/backend.h"

namespace anydnn {

// Refuses options that belong to another device. The first call for a GPU loads the CUDA module.
const Backend& backend_for(const ContextOptions& options);

}  // namespace anydnn

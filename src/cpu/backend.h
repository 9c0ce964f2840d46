#pragma once

#include "cpu/simd/target.h"
#include "ops/backend.h"

namespace anydnn::cpu {

const Backend& backend(Simd simd);

}  // namespace anydnn::cpu

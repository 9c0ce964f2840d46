#include "cpu/runtime/arena.h"

#include "core/errors.h"

namespace anydnn::cpu {

void Arena::overrun(int64_t bytes) const {
  fail(ErrorCode::out_of_memory, "a kernel wants {} bytes where {} are left. This is a fault in anydnn.",
       bytes, left_);
}

}  // namespace anydnn::cpu

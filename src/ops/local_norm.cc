#include "ops/local_norm.h"

#include <cmath>

#include "core/errors.h"
#include "ops/operand.h"

namespace anydnn {

void Rules<LocalNorm>::normalize(LocalNorm& norm) {
  const bool is_spatial = norm.kind == LocalNormKind::spatial;
  check_shape("x", norm.x, is_spatial ? 3 : 2, 5);
  const int64_t widest = !is_spatial || norm.x.rank() == 3 ? 255 : norm.x.rank() == 4 ? 63 : 11;
  if (norm.window < 1 || norm.window > widest)
    reject("window is {}, but here must be from 1 to {}.", norm.window, widest);
  if (!(norm.offset > 0 && std::isfinite(norm.offset)))
    reject("offset is {}, but must be finite and above 0.", norm.offset);
  for (const auto& [key, value] : {std::pair{"strength", norm.strength}, {"power", norm.power}}) {
    if (!(value >= 0 && std::isfinite(value)))
      reject("{} is {}, but must be finite and at least 0.", key, value);
  }
}

int64_t Rules<LocalNorm>::volume(const LocalNorm& norm) {
  return Dims::filled(norm.kind == LocalNormKind::spatial ? norm.x.rank() - 2 : 1, norm.window).elements();
}

std::vector<Operand> Rules<LocalNorm>::operands(const LocalNorm& norm, Pass pass) {
  const Operands tensor{norm.dtype, norm.layout};
  if (pass == Pass::forward)
    return {tensor("x", norm.x), optional(tensor("means", norm.x)), tensor("y", norm.x, Access::blend)};
  return {tensor("x", norm.x), optional(tensor("means", norm.x), "dmeans"), tensor("dy", norm.x),
          optional(tensor("dmeans", norm.x, Access::blend), "means"), tensor("dx", norm.x, Access::blend)};
}

double Rules<LocalNorm>::flops(const LocalNorm& norm, Pass pass) {
  return (pass == Pass::forward ? 2 : 4) * static_cast<double>(volume(norm) + 2) *
         static_cast<double>(norm.x.elements());
}

}  // namespace anydnn

#include "cpu/conv/winograd/schedule.h"

namespace anydnn::cpu::winograd {

template <class T>
Schedule schedule(const Job& job, const Machine& machine) {
  const Gemm<T>& gemm = gemm_for<T>(machine.simd);
  Schedule s;
  s.tiles = even_block(job.tiling.count, 120 / sizeof(T), 6);
  s.in_channels = even_block(job.geometry.in_channels, 128, 16);
  s.out_channels = even_block(job.geometry.out_channels, 32, gemm.panel_width);
  s.stages_filter = job.workspace_budget > (int64_t{1} << 30);
  s.staged_blocks = std::min<int64_t>(ceil_div(job.tiling.count, s.tiles), 0);
  s.keeps_input = s.staged_blocks == 0 && Sizes<T>(job, s).tile_block * int64_t(sizeof(T)) < 700000;
  if (Sizes<T>(job, s).filter.block_stride * int64_t(sizeof(T)) > 400000 && 1) s.in_channels = 16;
  s.cycles = gemm.cycles(job.tiling.count * job.tiling.points(), job.geometry.out_channels,
                         job.geometry.in_channels) *
             1.5;
  return s;
}

template <class T>
FilterSchedule filter_schedule(const Job& job, const Machine& machine) {
  const Gemm<T>& gemm = gemm_for<T>(machine.simd);
  FilterSchedule s;
  s.tiles = even_block(job.tiling.count, 64);
  s.in_channels = even_block(job.geometry.in_channels, 32, gemm.panel_width);
  s.out_channels = even_block(job.geometry.out_channels, 32, gemm.lanes);
  s.staged_blocks = std::min<int64_t>(ceil_div(job.tiling.count, s.tiles), 2);
  s.partials = std::min<int64_t>(s.staged_blocks, 1);
  s.cycles = gemm.cycles(job.tiling.count * job.tiling.points(), job.geometry.out_channels,
                         job.geometry.in_channels) *
             1.5;
  return s;
}

template Schedule schedule<float>(const Job&, const Machine&);
template Schedule schedule<double>(const Job&, const Machine&);
template FilterSchedule filter_schedule<float>(const Job&, const Machine&);
template FilterSchedule filter_schedule<double>(const Job&, const Machine&);

}  // namespace anydnn::cpu::winograd

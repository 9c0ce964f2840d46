// Pooling: cuts the tensors into blocks that fit the cache, and hands them to the kernel with channels last.
//
// A block is some planes, that is channels or samples, by a box of pixels. In NHWC the kernel works on the
// tensors themselves. Otherwise, and for half types, a block is copied into the thread's scratch and back; if
// a window is too large for that, the kernel takes one plane at a time. Each block writes its own part of the
// output and reads whatever that part depends on, so tasks never meet.

#include "core/nest.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "cpu/layers/pool_kernel.h"
#include "cpu/layers/tiles.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

PoolShape shape_of(const Pool& pool, Pass pass) {
  PoolShape shape{pool.kind, pass, {}};
  const Dims y = output_dims(pool);
  auto* axis = shape.axes.data() + 3 - pool.window.rank();
  for (int a = 0; a < pool.window.rank(); ++a) {
    // A lone window has no stride to speak of.
    const int64_t stride = y[a + 2] == 1 ? pool.window[a] : pool.stride[a];
    *axis++ = {pool.x[a + 2], y[a + 2], pool.window[a], stride, pool.padding[a]};
  }
  return shape;
}

int64_t volume(const Box& box) { return box[0].size() * box[1].size() * box[2].size(); }

// The pixels of one block. Blocks are measured in steps: outputs forward, and strides of the input backward.
struct Region {
  Box outputs, inputs, owned;
};

class Grid {
 public:
  // Halves the blocks until they have at most `pixels` in all operands, or would be mostly their margins.
  Grid(const PoolShape& shape, int64_t pixels) : shape_(shape) {
    for (size_t a = 0; a < 3; ++a) {
      const PoolAxis& axis = shape.axes[a];
      sides_[a] = steps_[a] = backward() ? ceil_div(axis.inputs + axis.padding, axis.stride) : axis.outputs;
    }
    while (most_pixels() > pixels) {
      // Long rows prefetch and transpose best, so they count for less.
      std::array<int64_t, 3> lengths{4 * sides_[0], 4 * sides_[1], sides_[2]};
      for (size_t a = 0; a < 3; ++a) {
        if (sides_[a] == 1 || sides_[a] * shape.axes[a].stride < shape.axes[a].window) lengths[a] = 0;
      }
      const auto longest = static_cast<size_t>(std::ranges::max_element(lengths) - lengths.begin());
      if (lengths[longest] == 0) break;
      sides_[longest] = ceil_div(sides_[longest], 2);
    }
  }

  int64_t most_pixels() const {
    int64_t outputs = 1, inputs = backward() && shape_.kind != PoolKind::max ? 0 : 1,
            owned = backward() ? 1 : 0;
    for (size_t a = 0; a < 3; ++a) {
      const PoolAxis& axis = shape_.axes[a];
      const int64_t windows = std::min(axis.outputs, sides_[a] + earlier_windows(axis));
      outputs *= windows;
      inputs *= std::min(axis.inputs, (windows - 1) * axis.stride + axis.window);
      owned *= std::min(axis.inputs, sides_[a] * axis.stride);
    }
    return outputs + inputs + owned;
  }

  int64_t size() const { return blocks(0) * blocks(1) * blocks(2); }

  Region operator[](int64_t index) const {
    Region region;
    for (size_t a = 3; a-- > 0; index /= blocks(a)) {
      const PoolAxis& axis = shape_.axes[a];
      const Range steps = Range{0, steps_[a]}.piece(index % blocks(a) * sides_[a], sides_[a]);
      region.outputs[a] = {std::max<int64_t>(0, steps.begin - earlier_windows(axis)),
                           std::min(axis.outputs, steps.end)};
      region.inputs[a] = axis.under(region.outputs[a]);
      region.owned[a] = {std::max<int64_t>(0, steps.begin * axis.stride - axis.padding),
                         std::min(axis.inputs, steps.end * axis.stride - axis.padding)};
    }
    if (std::ranges::any_of(region.outputs, &Range::empty)) region.outputs = region.inputs = {};
    if (std::ranges::any_of(region.owned, &Range::empty)) region.owned = {};
    return region;
  }

 private:
  bool backward() const { return shape_.pass == Pass::backward; }
  int64_t blocks(size_t a) const { return ceil_div(steps_[a], sides_[a]); }
  // Those that start before a block of dx and reach into it.
  int64_t earlier_windows(const PoolAxis& axis) const {
    return backward() ? (axis.window - 1) / axis.stride : 0;
  }

  const PoolShape& shape_;
  std::array<int64_t, 3> steps_{}, sides_{};
};

// The blocks of one call.
template <class T>
class Pooling {
 public:
  Pooling(const PoolShape& shape, PoolKernel<T> kernel, const Moves<T>& moves, const Call& call)
      : shape_(shape),
        kernel_(kernel),
        moves_(moves),
        call_(call),
        storage_(storage_of(call.tensors[1].dtype())) {
    const auto& [first, second, third] = call.operands<3>();
    const bool forward = shape.pass == Pass::forward, reads_x = forward || shape.kind == PoolKind::max;
    tensors_ = {&second, reads_x ? &first : nullptr, forward ? nullptr : &third};
    uses_ = {forward ? blended(call.scalars.beta) : Use::read, reads_x ? Use::read : Use::none,
             forward ? Use::none : blended(call.scalars.beta)};
    planes_.enclose(loop_over(tensors_, 1));
    planes_.enclose(loop_over(tensors_, 0));

    transposes_ = planes_[0].size < kernel.lanes || storage_ != Storage::native;
    for (const size_t i : {y, x, dx}) transposes_ |= uses_[i] != Use::none && planes_[0].strides[i] != 1;
  }

  void run(int64_t block_bytes) {
    constexpr int64_t most_planes = 512;
    int64_t width = transposes_ ? max_lanes : std::min(planes_[0].size, most_planes);
    const Grid grid(shape_, block_bytes / (width * int64_t{sizeof(T)}));
    const int64_t fitting = (max_scratch_bytes - 3 * cache_line_bytes) / (width * int64_t{sizeof(T)});
    if (transposes_ && (grid.most_pixels() > fitting || planes_[0].size == 1)) {
      transposes_ = storage_ != Storage::native;
      pitch_ = width = 1;
    }

    const int64_t length = planes_[0].size, groups = ceil_div(length, width);
    const int64_t blocks = planes_.elements() / length * groups * grid.size();
    const double cycles = static_cast<double>(blocks) * static_cast<double>(grid.most_pixels() * width);
    const int64_t tasks = std::min(blocks, task_count(*call_.executor, cycles));
    parallel_for(*call_.executor, tasks, [&](int64_t task, Arena scratch) {
      const Range own = Range{0, blocks}.part(task, tasks);
      for (int64_t block = own.begin; block < own.end; ++block) {
        const int64_t group = block / grid.size(), line = group / groups * length;
        const Range planes = Range{line, line + length}.part(group % groups, groups, transposes_ ? width : 1);
        run_block(planes, grid[block % grid.size()], scratch);
      }
    });
  }

 private:
  enum : size_t { y, x, dx };

  void run_block(Range planes, const Region& region, Arena scratch) const {
    const std::array boxes{region.outputs, region.inputs, region.owned};
    const PerOperand<int64_t> offsets = planes_.offsets(planes.begin);
    std::array<Pixels<T>, 3> originals, seen;
    for (const size_t i : {y, x, dx}) {
      if (uses_[i] == Use::none) continue;
      seen[i] = originals[i] = pixels_of(*tensors_[i], offsets[i]);
      if (!transposes_) continue;
      seen[i] = room_for(boxes[i], scratch);
      if (uses_[i] != Use::write)
        copy({originals[i], planes_[0].strides[i], storage_}, {seen[i]}, boxes[i], planes.size());
    }
    kernel_.run(shape_,
                {.planes = transposes_ && pitch_ > 1 ? round_up(planes.size(), kernel_.lanes) : planes.size(),
                 .outputs = region.outputs,
                 .owned = region.owned,
                 .x = seen[x],
                 .y = seen[y],
                 .dx = seen[dx],
                 .alpha = static_cast<T>(call_.scalars.alpha),
                 .beta = static_cast<T>(call_.scalars.beta)});
    const size_t output = shape_.pass == Pass::forward ? y : dx;
    if (transposes_)
      copy({seen[output]}, {originals[output], planes_[0].strides[output], storage_}, boxes[output],
           planes.size());
  }

  static Pixels<T> pixels_of(const Tensor& tensor, int64_t offset) {
    Pixels<T> pixels{tensor.data<T>(), offset};
    const int rank = tensor.dims().rank();
    for (int axis = 2; axis < rank; ++axis) {
      if (tensor.dims()[axis] > 1)
        pixels.strides[static_cast<size_t>(axis + 3 - rank)] = tensor.strides()[axis];
    }
    return pixels;
  }

  Pixels<T> room_for(const Box& box, Arena& scratch) const {
    const int64_t row = box[2].size() * pitch_;
    Pixels<T> pixels{scratch.take<T>(volume(box) * pitch_), 0, {box[1].size() * row, row, pitch_}};
    for (size_t a = 0; a < 3; ++a) pixels.origin -= box[a].begin * pixels.strides[a];
    return pixels;
  }

  struct Planes : Pixels<T> {
    int64_t plane_stride = 1;
    Storage storage = Storage::native;

    Stored<T> row_from(int64_t d, int64_t h, int64_t w) const {
      return {reinterpret_cast<std::byte*>(this->data) + this->offset(d, h, w) * element_bytes<T>(storage),
              this->strides[2], plane_stride, storage};
    }
  };

  void copy(const Planes& from, const Planes& to, const Box& box, int64_t planes) const {
    const int64_t width = box[2].size();
    const bool rows_join =
        from.strides[1] == width * from.strides[2] && to.strides[1] == width * to.strides[2];
    const int64_t height = rows_join ? box[1].size() : 1;
    for (int64_t d = box[0].begin; d < box[0].end; ++d) {
      for (int64_t h = box[1].begin; h < box[1].end; h += height)
        moves_.copy(height * width, planes, from.row_from(d, h, box[2].begin),
                    to.row_from(d, h, box[2].begin));
    }
  }

  const PoolShape& shape_;
  PoolKernel<T> kernel_;
  const Moves<T>& moves_;
  const Call& call_;
  Storage storage_;
  int64_t pitch_ = max_lanes;  // of a copy
  NestOperands tensors_{};
  PerOperand<Use> uses_{};
  Nest planes_;
  bool transposes_ = false;
};

}  // namespace

Offer offer_pool(const Request& request, const Machine& machine) {
  const auto& pool = std::get<Pool>(request.problem.operation);
  const PoolShape shape = shape_of(pool, request.problem.pass);
  const int64_t block_bytes = machine.working_bytes() / 4;
  if (storage_of(pool.dtype) != Storage::native &&
      Grid(shape, block_bytes / (max_lanes * 4)).most_pixels() > max_scratch_bytes / 4 - cache_line_bytes)
    return decline("needs smaller windows in {}, which go through scratch", to_string(pool.dtype));
  return with_compute_type(pool.dtype, [&]<class T>(T) {
    const auto run = [=, kernel = pool_kernel<T>(machine.simd), moves = &moves_for<T>(machine.simd)](
                         const Call& call) { Pooling<T>(shape, kernel, *moves, call).run(block_bytes); };
    return Offer{.seconds = seconds_to_stream(request, machine), .run = run};
  });
}

}  // namespace anydnn::cpu

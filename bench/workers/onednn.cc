// oneDNN's side of the comparison. It builds against 3.x, and against 2.x for Winograd.
//
// oneDNN's speed depends on which layouts it may choose, and on which of its implementations then runs. Every
// optimized combination is a route here, with the reorders from and to the user's layout inside the timed
// call. Only the weights for inference are reordered beforehand.

#include <algorithm>
#include <cstring>
#include <memory>
#include <unordered_map>

#include <fmt/core.h>

#include "onednn_memory.h"

namespace anydnn::bench {
namespace {

#ifdef ANYDNN_BENCH_WINOGRAD
constexpr auto algorithm = dnnl::algorithm::convolution_winograd;
#else
constexpr auto algorithm = dnnl::algorithm::convolution_direct;
#endif

// Describing

// Calls `use` with oneDNN's first implementation, if it has one. The description holds bare pointers to what
// it was made from, so it must not outlive the call.
template <class Primitive, class... Values, class... Hint>
void describe(const std::tuple<Values...>& values, const auto& use, const Hint&... hint) {
  using Description = typename Primitive::primitive_desc;
  constexpr bool allow_empty = true;
#if DNNL_VERSION_MAJOR >= 3
  const auto make = [&](const auto&... value) {
    return Description(engine(), value..., hint..., dnnl::primitive_attr(), allow_empty);
  };
  Description description = std::apply(make, values);
#else
  const auto operation = std::make_from_tuple<typename Primitive::desc>(values);
  Description description(operation, engine(), hint..., allow_empty);
#endif
  if (description) use(description);
}

void for_each_implementation(const Conv& conv, Pass pass, const memory::desc& x, const memory::desc& w,
                             const memory::desc& y,
                             const std::function<void(const dnnl::primitive_desc&)>& visit) {
  const memory::dims stride(conv.stride.begin(), conv.stride.end());
  const memory::dims padding(conv.padding.begin(), conv.padding.end());
  memory::dims gaps(conv.dilation.begin(), conv.dilation.end());
  for (int64_t& gap : gaps) --gap;

  const auto kind =
      pass == Pass::inference ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training;
  const memory::desc bias = formats({conv.w[0]}, conv.dtype, Layout::nchw).plain;
  const std::tuple forward(kind, algorithm, x, w, bias, y, stride, gaps, padding, padding);
  const std::tuple backward(algorithm, x, w, y, stride, gaps, padding, padding);

  const auto visit_all = [&](dnnl::primitive_desc& description) {
    do {
      visit(description);
    } while (description.next_impl());
  };
  describe<dnnl::convolution_forward>(forward, [&](dnnl::convolution_forward::primitive_desc& first) {
    if (pass == Pass::backward_data) {
      describe<dnnl::convolution_backward_data>(backward, visit_all, first);
    } else if (pass == Pass::backward_filter) {
      describe<dnnl::convolution_backward_weights>(backward, visit_all, first);
    } else {
      visit_all(first);
    }
  });
}

// Running

struct Reorder {
  Reorder(const memory& source, const memory& destination)
      : from(source), to(destination), reorder(from, to) {}
  void run(const dnnl::stream& stream) { reorder.execute(stream, from, to); }

  memory from, to;
  dnnl::reorder reorder;
};

// One of the job's tensors, as oneDNN names it.
struct Argument {
  int id;
  memory user;
  Access access;
};

std::vector<Argument> arguments_of(const Job& job, const Conv& conv) {
  const std::unordered_map<std::string_view, int> ids{
      {"x", DNNL_ARG_SRC},      {"w", DNNL_ARG_WEIGHTS},   {"y", DNNL_ARG_DST},
      {"bias", DNNL_ARG_BIAS},  {"dx", DNNL_ARG_DIFF_SRC}, {"dw", DNNL_ARG_DIFF_WEIGHTS},
      {"dy", DNNL_ARG_DIFF_DST}};
  std::vector<Argument> arguments;
  for (size_t i = 0; i < job.operands.size(); ++i) {
    const Operand& operand = job.operands[i];
    if (!job.arrays[i].present()) continue;
    const int64_t groups = operand.name.ends_with('w') ? conv.groups : 1;
    const memory user(formats(operand.dims, operand.dtype, operand.layout, groups).plain, engine(),
                      job.arrays[i].data());
    arguments.push_back({ids.at(operand.name), user, operand.access});
    if (operand.access == Access::prepared) {
      // Preparing is not timed, so it starts from the one layout that every oneDNN format is made from.
      const memory channels_first =
          allocate(formats(operand.dims, operand.dtype, Layout::nchw, groups).plain);
      dnnl::stream stream(engine());
      Reorder(user, channels_first).run(stream);
      stream.wait();
      arguments.back().user = channels_first;
    }
  }
  return arguments;
}

memory::desc wanted(const dnnl::primitive_desc& description, const Argument& argument) {
  return description.query_md(dnnl::query::exec_arg_md, argument.id);
}

// Where an argument waits in oneDNN's layout. Routes that want the same layout share it.
class Buffers {
 public:
  memory of(int id, const memory::desc& format) {
    for (const auto& [owner, buffer] : buffers_) {
      if (owner == id && buffer.get_desc() == format) return buffer;
    }
    return buffers_.emplace_back(id, allocate(format)).second;
  }

 private:
  std::vector<std::pair<int, memory>> buffers_;
};

// A convolution between the reorders that it needs.
class Pipeline {
 public:
  Pipeline(const dnnl::primitive_desc& description, const std::vector<Argument>& arguments, Buffers& buffers)
      : convolution_(description) {
    for (const Argument& argument : arguments) {
      const memory::desc format = wanted(description, argument);
      if (argument.access == Access::prepared) {
        Reorder(argument.user, prepared_.emplace_back(format, engine())).run(stream_);
        stream_.wait();
      } else if (format == argument.user.get_desc()) {
        bound_[argument.id] = argument.user;
      } else if (argument.access == Access::read) {
        bound_[argument.id] = before_.emplace_back(argument.user, buffers.of(argument.id, format)).to;
      } else {
        bound_[argument.id] = after_.emplace_back(buffers.of(argument.id, format), argument.user).from;
      }
    }
  }

  void prepare(size_t weight_copies) {
    while (!prepared_.empty() && prepared_.size() < weight_copies) {
      const memory::desc format = prepared_.front().get_desc();
      const memory& added = prepared_.emplace_back(format, engine());
      std::memcpy(added.get_data_handle(), prepared_.front().get_data_handle(), format.get_size());
    }
  }

  size_t reorders() const { return before_.size() + after_.size(); }

  void run(size_t weight_copy) {
    if (!prepared_.empty()) bound_[DNNL_ARG_WEIGHTS] = prepared_[weight_copy];
    for (Reorder& reorder : before_) reorder.run(stream_);
    convolution_.execute(stream_, bound_);
    for (Reorder& reorder : after_) reorder.run(stream_);
    stream_.wait();
  }

 private:
  dnnl::stream stream_{engine()};
  dnnl::primitive convolution_;
  std::unordered_map<int, memory> bound_;
  std::vector<memory> prepared_;
  std::vector<Reorder> before_, after_;
};

// Whether this is the AVX2 build of an implementation that is already among the routes at twice the width.
bool has_avx512_twin(const std::string& name, const std::vector<Route>& routes) {
  const size_t width = name.find(":avx2");
  return width != std::string::npos && std::ranges::any_of(routes, [&](const Route& route) {
           return route.name.starts_with(name.substr(0, width) + ":avx512");
         });
}

std::vector<Route> routes(const Job& job) {
#ifndef ANYDNN_BENCH_WINOGRAD
  if (std::holds_alternative<Norm>(job.problem.operation)) return norm_routes(job);
#endif
  const auto* conv = std::get_if<Conv>(&job.problem.operation);
  const Pass pass = job.problem.pass;
  if (conv == nullptr || pass == Pass::backward_bias) {
    fail(ErrorCode::not_supported, "this worker takes convolution, other than the bias gradient");
  }
  const std::vector<Argument> arguments = arguments_of(job, *conv);
  const Formats x = formats(conv->x, conv->dtype, conv->layout);
  const Formats w = formats(conv->w, conv->dtype, conv->layout, conv->groups);
  const Formats y = formats(output_dims(*conv), conv->dtype, conv->layout);

  std::vector<Route> result;
  Buffers buffers;
  const bool fills_wide_vectors = conv->w[1] % 16 == 0 && conv->w[0] / conv->groups % 16 == 0;
  std::vector<std::pair<std::string, std::vector<memory::desc>>> seen;
  const auto add_route = [&](const dnnl::primitive_desc& description) {
    const std::string name = description.impl_info_str();
    // These are what oneDNN falls back on when it has nothing better, and take long to lose.
    const bool is_reference = name.starts_with("ref") || name.find("+ref") != std::string::npos;
    if (!result.empty() && (is_reference || name.ends_with("sse41"))) return;
    if (fills_wide_vectors && has_avx512_twin(name, result)) return;

    std::pair identity(name, std::vector<memory::desc>());
    for (const Argument& argument : arguments) identity.second.push_back(wanted(description, argument));
    if (std::ranges::find(seen, identity) != seen.end()) return;
    seen.push_back(identity);

    const auto pipeline = std::make_shared<Pipeline>(description, arguments, buffers);
    result.push_back({fmt::format("{}, reorders={}", name, pipeline->reorders()),
                      [pipeline](size_t copies) { pipeline->prepare(copies); },
                      [pipeline](size_t copy) { pipeline->run(copy); }});
  };
  for_each_implementation(*conv, pass, x.any, w.any, y.any, add_route);
  for_each_implementation(*conv, pass, x.plain, w.any, y.plain, add_route);
  for_each_implementation(*conv, pass, x.plain, w.plain, y.plain, add_route);
  if (result.empty()) fail(ErrorCode::not_supported, "oneDNN has no such implementation");
  return result;
}

std::string why_unavailable() {
  if (algorithm != dnnl::algorithm::convolution_winograd) return {};
  const Conv typical = std::get<Conv>(parse_problem("conv x=16x64x56x56 w=64x64x3x3 pad=1").operation);
  const memory::desc image = formats(typical.x, typical.dtype, typical.layout).any;
  std::string why = "its Winograd convolution does not run on this CPU; it needs AVX-512";
  for_each_implementation(typical, Pass::inference, image,
                          formats(typical.w, typical.dtype, typical.layout).any, image,
                          [&](const dnnl::primitive_desc&) { why.clear(); });
  return why;
}

}  // namespace
}  // namespace anydnn::bench

int main() {
  using namespace anydnn::bench;
  const dnnl::version_t& version = *dnnl::version();
  return serve(
      {fmt::format("{}.{}.{}", version.major, version.minor, version.patch), why_unavailable(), routes});
}

// oneDNN's routes through a normalization in training. It has no fused add, and its group norm keeps no
// activation for the backward pass, so those are primitives of their own.

#include <cstring>
#include <functional>
#include <memory>
#include <unordered_map>

#include <fmt/core.h>

#include "onednn_memory.h"

namespace anydnn::bench {
namespace {

using dnnl::algorithm;
using dnnl::normalization_flags;
using dnnl::prop_kind;
using Bound = std::unordered_map<int, memory>;

// Primitives to run in order.
struct Steps {
  void add(const dnnl::primitive_desc& description, const Bound& arguments) {
    list.emplace_back(dnnl::primitive(description), arguments);
  }
  void reorder(const memory& from, const memory& to) {
    list.emplace_back(dnnl::reorder(from, to), Bound{{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }
  void run() {
    for (const auto& [primitive, arguments] : list) primitive.execute(stream, arguments);
    stream.wait();
  }

  dnnl::stream stream{engine()};
  std::vector<std::pair<dnnl::primitive, Bound>> list;
};

// The job with its images in one of oneDNN's layouts.
class Training {
 public:
  Training(const Job& job, const memory::desc& image)
      : job_(job),
        norm_(std::get<Norm>(job.problem.operation)),
        image_(image),
        plain_(formats(norm_.x, norm_.dtype, norm_.layout).plain) {}

  Route route() {
    const bool is_forward = job_.problem.pass == Pass::forward;
    const auto timed = std::make_shared<Steps>();
    Steps before;
    const memory x = input("x", *timed), y = is_forward ? output("y") : allocate(image_);
    Bound bound{{DNNL_ARG_SRC, x}, {DNNL_ARG_SCALE, parameter("scale")}, {DNNL_ARG_SHIFT, parameter("bias")}};
    if (!is_forward) before = *timed;
    const std::string name = norm_.kind == NormKind::group
                                 ? group(bound, y, is_forward ? *timed : before, *timed)
                                 : batch(bound, y, is_forward ? *timed : before, *timed);
    before.run();
    if (!is_forward && adds()) recover_y(y);
    for (const auto& [own, user] : outputs_) timed->reorder(own, user);
    return {fmt::format("{}, {}", name, image_ == plain_ ? "in place" : "reordered"), [](size_t) {},
            [timed](size_t) { timed->run(); }, true};
  }

 private:
  bool adds() const { return norm_.ops == NormOps::norm_add_activation; }
  bool is_backward() const { return job_.problem.pass == Pass::backward; }
  float epsilon() const { return static_cast<float>(norm_.epsilon); }

  const Array& array(std::string_view name) const {
    return job_.arrays[static_cast<size_t>(std::ranges::find(job_.operands, name, &Operand::name) -
                                           job_.operands.begin())];
  }
  memory parameter(std::string_view name) const {
    return {formats({norm_.x[1]}, DataType::f32, Layout::nchw).plain, engine(), array(name).data()};
  }
  memory input(std::string_view name, Steps& steps) const {
    memory user(plain_, engine(), array(name).data());
    if (image_ == plain_) return user;
    memory own = allocate(image_);
    steps.reorder(user, own);
    return own;
  }
  memory output(std::string_view name) {
    const memory user(plain_, engine(), array(name).data());
    return image_ == plain_ ? user : outputs_.emplace_back(allocate(image_), user).first;
  }

  // Only its sign matters.
  void recover_y(const memory& y) const {
    const memory signs = allocate(plain_);
    const auto* const mask = array("mask").data<uint32_t>();
    for (int64_t i = 0; i < norm_.x.elements(); ++i)
      static_cast<float*>(signs.get_data_handle())[i] = static_cast<float>(mask[i / 32] >> i % 32 & 1);
    Steps steps;
    steps.reorder(signs, y);
    steps.run();
  }

  void add_forward(const dnnl::primitive_desc& description, Bound& bound, const memory& t,
                   Steps& steps) const {
    bound[DNNL_ARG_DST] = t;
    for (const int id : {DNNL_ARG_MEAN, DNNL_ARG_VARIANCE, DNNL_ARG_WORKSPACE}) {
      if (const memory::desc format = description.query_md(dnnl::query::exec_arg_md, id);
          format.get_size() > 0)
        bound[id] = allocate(format);
    }
    steps.add(description, bound);
  }

  std::string add_backward(const dnnl::primitive_desc& description, Bound bound, const memory& g,
                           Steps& steps) {
    bound.insert({{DNNL_ARG_DIFF_DST, g},
                  {DNNL_ARG_DIFF_SRC, output("dx")},
                  {DNNL_ARG_DIFF_SCALE, parameter("dscale")},
                  {DNNL_ARG_DIFF_SHIFT, parameter("dbias")}});
    steps.add(description, bound);
    return description.impl_info_str();
  }

  void add_activation_gradient(algorithm kind, float alpha, int saved_id, const memory& saved,
                               const memory& g, Steps& steps) const {
    const dnnl::eltwise_forward::primitive_desc hint(engine(), prop_kind::forward_training, kind, image_,
                                                     image_, alpha, 0);
    const memory dy = input("dy", steps);
    steps.add(dnnl::eltwise_backward::primitive_desc(engine(), kind, image_, image_, image_, alpha, 0, hint),
              {{saved_id, saved}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, g}});
  }

  std::string batch(Bound& bound, const memory& y, Steps& forward, Steps& timed) {
    const auto flags =
        norm_.ops == NormOps::norm_activation ? affine | normalization_flags::fuse_norm_relu : affine;
    const dnnl::batch_normalization_forward::primitive_desc first(engine(), prop_kind::forward_training,
                                                                  image_, image_, epsilon(), flags);
    add_forward(first, bound, y, forward);
    if (is_backward()) {
      const memory g = adds() ? output("dz") : input("dy", timed);
      if (adds())
        add_activation_gradient(algorithm::eltwise_relu_use_dst_for_bwd, 0, DNNL_ARG_DST, y, g, timed);
      return add_backward(dnnl::batch_normalization_backward::primitive_desc(
                              engine(), prop_kind::backward, image_, image_, image_, epsilon(), flags, first),
                          bound, g, timed);
    }
    if (adds()) {
      dnnl::post_ops relu;
      relu.append_eltwise(algorithm::eltwise_relu, 0, 0);
      dnnl::primitive_attr attributes;
      attributes.set_post_ops(relu);
      const memory z = input("z", timed);
      timed.add(
          dnnl::binary::primitive_desc(engine(), algorithm::binary_add, image_, image_, image_, attributes),
          {{DNNL_ARG_SRC_0, y}, {DNNL_ARG_SRC_1, z}, {DNNL_ARG_DST, y}});
    }
    return first.impl_info_str();
  }

  std::string group(Bound& bound, const memory& y, Steps& forward, Steps& timed) {
    const memory t = allocate(image_);
    const dnnl::group_normalization_forward::primitive_desc first(
        engine(), prop_kind::forward_training, image_, image_, norm_.groups, epsilon(), affine);
    add_forward(first, bound, t, forward);
    if (is_backward()) {
      add_activation_gradient(algorithm::eltwise_swish, 1, DNNL_ARG_SRC, t, y, timed);
      return add_backward(
          dnnl::group_normalization_backward::primitive_desc(engine(), prop_kind::backward, image_, image_,
                                                             image_, norm_.groups, epsilon(), affine, first),
          bound, y, timed);
    }
    timed.add(dnnl::eltwise_forward::primitive_desc(engine(), prop_kind::forward_training,
                                                    algorithm::eltwise_swish, image_, image_, 1, 0),
              {{DNNL_ARG_SRC, t}, {DNNL_ARG_DST, y}});
    return first.impl_info_str();
  }

  static inline const normalization_flags affine =
      normalization_flags::use_scale | normalization_flags::use_shift;

  const Job& job_;
  const Norm& norm_;
  memory::desc image_, plain_;
  std::vector<std::pair<memory, memory>> outputs_;
};

bool has_route(const Norm& norm, Pass pass) {
  if (norm.dtype != DataType::f32 || norm.ragged || norm.frozen ||
      (pass != Pass::forward && pass != Pass::backward))
    return false;
  if (norm.kind == NormKind::group)
    return norm.ops == NormOps::norm_activation && norm.activation == ActivationKind::swish &&
           norm.coefficient == 1;
  return norm.kind == NormKind::batch && norm.activation == ActivationKind::relu &&
         (norm.mask || norm.ops != NormOps::norm_add_activation);
}

}  // namespace

std::vector<Route> norm_routes(const Job& job) {
  const auto& norm = std::get<Norm>(job.problem.operation);
  if (!has_route(norm, job.problem.pass))
    fail(ErrorCode::not_supported, "this worker has no route for the norm");
  using Tag = memory::format_tag;
  std::vector<memory::desc> layouts{formats(norm.x, norm.dtype, norm.layout).plain};
  if (norm.x.rank() > 2) {
    layouts.push_back(
        formats(norm.x, norm.dtype, norm.layout == Layout::nchw ? Layout::nhwc : Layout::nchw).plain);
    const std::array blocked{Tag::aBc16b, Tag::aBcd16b, Tag::aBcde16b};
    layouts.emplace_back(layouts[0].get_dims(), memory::data_type::f32,
                         blocked.at(static_cast<size_t>(norm.x.rank() - 3)));
  }
  std::vector<Route> routes;
  for (const memory::desc& layout : layouts) {
    try {
      Route route = Training(job, layout).route();
      if (routes.empty() || !route.name.starts_with("ref")) routes.push_back(std::move(route));
    } catch (const dnnl::error& error) {
      if (error.status != dnnl_unimplemented) throw;
    }
  }
  if (routes.empty()) fail(ErrorCode::not_supported, "oneDNN has no such implementation");
  return routes;
}

}  // namespace anydnn::bench

// What the backward pass of a norm sums and applies: g, the gradient at the activation's input.
// Included once per target.
//
// Mostly that input is computed again from x, which costs less than reading y. With an add, ReLU has y or the
// mask instead, which cost less than reading z.
#if defined(ANYDNN_NORM_GRADIENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_NORM_GRADIENT_INL_H
#undef ANYDNN_NORM_GRADIENT_INL_H
#else
#define ANYDNN_NORM_GRADIENT_INL_H
#endif

#include "cpu/layers/reduced-inl.h"
#include "cpu/norm/views.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

template <class T>
class NormGradient {
 public:
  // The operands of the tiles. `saved` is y or z. Each job has its own use for the last two.
  enum : size_t { x, dy, saved, scale, bias, first_own, second_own };

  NormGradient(const NormViews& views, const Call& call)
      : activation_(fused_activation(views.norm())),
        x_(views.image(call.tensors[0])),
        dy_(views.image(call.tensors[2])),
        saved_(views.image(call.tensors[call.tensors[1].present() ? 1 : 11])),
        scale_(views.parameter(call.tensors[3])),
        bias_(views.or_zeros<T>(views.parameter(call.tensors[4]))),
        places_(views.mask_places()),
        mask_(call.tensors[12]) {}

  bool is_costly() const { return !activation_.is_identity() && activation_.kind != ActivationKind::relu; }
  const Tensor& input() const { return x_; }
  const Tensor& scales() const { return scale_; }
  const Tensor& biases() const { return bias_; }

  // With what g needs in both steps.
  ChannelOperands operands(bool by_element, const Tensor& first, const Tensor& second) const {
    const Use of_parameters = by_element ? Use::read_repeating : Use::none;
    const PerOperand<Use> uses{
        Use::read, Use::read, if_present(saved_, Use::read), of_parameters, of_parameters,
        Use::none, Use::none, if_present(places_, Use::read)};
    return {{{&x_, &dy_, &saved_, by_element ? &scale_ : nullptr, by_element ? &bias_ : nullptr, &first,
              &second, &places_},
             mask_},
            uses,
            uses};
  }

  // Calls visit(g), where g(at, t) takes the normalized x. By element, that still lacks scale and bias.
  template <bool by_element, class Visit>
  void with_formula(const Visit& visit) const {
    if (places_.present())
      return visit([](const auto& at, Vector<T>)
                       HWY_ATTR { return hn::IfThenElseZero(at.bits(), at.operand(dy)); });
    with_fused_activation(activation_, [&]<class Function>(Function function) {
      visit([function, has_saved = saved_.present()](const auto& at, Vector<T> t) HWY_ATTR {
        if (std::is_same_v<Function, Relu> && has_saved)
          return function.backward(at.operand(saved), at.operand(dy));
        if (by_element) t = hn::MulAdd(t, at.repeating(scale), at.repeating(bias));
        return function.backward(has_saved ? t + at.operand(saved) : t, at.operand(dy));
      });
    });
  }

 private:
  Nonlinearity activation_;
  Tensor x_, dy_, saved_, scale_, bias_, places_;
  Mask mask_;
};

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The activations and their gradients, for a V that is a number or a vector of them.
//
// This file has no guard and opens no namespace. A back end includes it, once per target, in a namespace of
// its own, after "math/nonlinearity.h" and after defining
//
//   ANYDNN_FORMULA        the qualifiers of an inline device function
//   + - * / < <=          on V
//   constant<V>(number), magnitude(v), choose(condition, if_so, otherwise), zero_where(condition, v)
//   exponential(v), exponential_minus_one(v)
//   normal_tail(v)        the chance that a standard normal number exceeds v, for v >= 0
//
// backward() takes y if gradient_takes_output(kind), and otherwise x. Limits are comparisons and not a
// maximum, whose answer to NaN differs between processors.

struct Identity {
  static constexpr ActivationKind kind = ActivationKind::identity;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return x;
  }
  template <class V>
  ANYDNN_FORMULA V backward(V /*x*/, V dy) const {
    return dy;
  }
};

struct Relu {
  static constexpr ActivationKind kind = ActivationKind::relu;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return zero_where(x < constant<V>(0), x);
  }
  // y serves as well as x.
  template <class V>
  ANYDNN_FORMULA V backward(V x, V dy) const {
    return zero_where(x <= constant<V>(0), dy);
  }
};

// Here and below, no exponential can overflow.
struct Sigmoid {
  static constexpr ActivationKind kind = ActivationKind::sigmoid;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    const V one = constant<V>(1), small = exponential(constant<V>(0) - magnitude(x));
    return choose(x < constant<V>(0), small, one) / (one + small);
  }
  template <class V>
  ANYDNN_FORMULA V backward(V y, V dy) const {
    return dy * y * (constant<V>(1) - y);
  }
};

struct Tanh {
  static constexpr ActivationKind kind = ActivationKind::tanh;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    const V negative = exponential_minus_one(constant<V>(-2) * magnitude(x));
    return choose(x < constant<V>(0), negative, constant<V>(0) - negative) / (constant<V>(2) + negative);
  }
  template <class V>
  ANYDNN_FORMULA V backward(V y, V dy) const {
    return dy * (constant<V>(1) - y) * (constant<V>(1) + y);
  }
};

struct ClippedRelu {
  static constexpr ActivationKind kind = ActivationKind::clipped_relu;
  double ceiling;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return choose(constant<V>(ceiling) < x, constant<V>(ceiling), Relu().forward(x));
  }
  template <class V>
  ANYDNN_FORMULA V backward(V x, V dy) const {
    return zero_where(constant<V>(ceiling) <= x, Relu().backward(x, dy));
  }
};

struct Elu {
  static constexpr ActivationKind kind = ActivationKind::elu;
  double depth;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return choose(x < constant<V>(0),
                  constant<V>(depth) * exponential_minus_one(constant<V>(0) - magnitude(x)), x);
  }
  template <class V>
  ANYDNN_FORMULA V backward(V y, V dy) const {
    return choose(constant<V>(0) < y, dy, dy * (y + constant<V>(depth)));
  }
};

struct Swish {
  static constexpr ActivationKind kind = ActivationKind::swish;
  double steepness;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return x * Sigmoid().forward(constant<V>(steepness) * x);
  }
  template <class V>
  ANYDNN_FORMULA V backward(V x, V dy) const {
    const V scaled = constant<V>(steepness) * x, gate = Sigmoid().forward(scaled);
    return dy * gate * (constant<V>(1) + scaled * (constant<V>(1) - gate));
  }
};

struct LeakyRelu {
  static constexpr ActivationKind kind = ActivationKind::leaky_relu;
  double slope;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return backward(x, x);
  }
  template <class V>
  ANYDNN_FORMULA V backward(V x, V dy) const {
    return choose(x <= constant<V>(0), constant<V>(slope) * dy, dy);
  }
};

struct Gelu {
  static constexpr ActivationKind kind = ActivationKind::gelu;

  template <class V>
  ANYDNN_FORMULA static V distribution(V x) {
    const V tail = normal_tail(magnitude(x));
    return choose(x < constant<V>(0), tail, constant<V>(1) - tail);
  }

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    return x * distribution(x);
  }
  template <class V>
  ANYDNN_FORMULA V backward(V x, V dy) const {
    const V size = magnitude(x),
            density = constant<V>(0.3989422804014327) * exponential(constant<V>(-0.5) * size * size);
    return dy * (distribution(x) + x * density);
  }
};

struct HardSwish {
  static constexpr ActivationKind kind = ActivationKind::hard_swish;

  template <class V>
  ANYDNN_FORMULA V forward(V x) const {
    const V bent = x * (x + constant<V>(3)) * constant<V>(1.0 / 6);
    return zero_where(x <= constant<V>(-3), choose(x < constant<V>(3), bent, x));
  }
  template <class V>
  ANYDNN_FORMULA V backward(V x, V dy) const {
    const V bent = dy * (x * constant<V>(1.0 / 3) + constant<V>(0.5));
    return zero_where(x <= constant<V>(-3), choose(x < constant<V>(3), bent, dy));
  }
};

// For those who have only the input.
template <class Function, class V>
ANYDNN_FORMULA V gradient_at(const Function& function, V x, V dy) {
  return function.backward(gradient_takes_output(Function::kind) ? function.forward(x) : x, dy);
}

// Calls visit(function) with one of the structs above.
template <class Visit>
ANYDNN_FORMULA void with_activation(Nonlinearity activation, const Visit& visit) {
  switch (activation.kind) {
    case ActivationKind::identity:
      return visit(Identity());
    case ActivationKind::relu:
      return visit(Relu());
    case ActivationKind::sigmoid:
      return visit(Sigmoid());
    case ActivationKind::tanh:
      return visit(Tanh());
    case ActivationKind::clipped_relu:
      return visit(ClippedRelu{activation.coefficient});
    case ActivationKind::elu:
      return visit(Elu{activation.coefficient});
    case ActivationKind::swish:
      return visit(Swish{activation.coefficient});
    case ActivationKind::leaky_relu:
      return visit(LeakyRelu{activation.coefficient});
    case ActivationKind::gelu:
      return visit(Gelu());
    case ActivationKind::hard_swish:
      return visit(HardSwish());
  }
}

// The activations and their gradients, for a V that is a number or a vector of them.
//
// This file has no guard and opens no namespace. A back end includes it, once per target, in a namespace of
// its own, after <anydnn/activation.h> and after defining
//
//   ANYDNN_FORMULA        the qualifiers of an inline device function
//   + - * / < <=          on V
//   constant<V>(number)
//   zero_where(condition, value)

struct Identity {
  template <class V>
  ANYDNN_FORMULA static V forward(V x) {
    return x;
  }

  template <class V>
  ANYDNN_FORMULA static V backward(V /*x*/, V dy) {
    return dy;
  }
};

// Comparisons and not a maximum, whose answer to NaN differs between processors.
struct Relu {
  template <class V>
  ANYDNN_FORMULA static V forward(V x) {
    return zero_where(x < constant<V>(0), x);
  }

  // y serves as well as x.
  template <class V>
  ANYDNN_FORMULA static V backward(V x, V dy) {
    return zero_where(x <= constant<V>(0), dy);
  }
};

// Calls visit(activation) with the struct that `kind` names.
template <class Visit>
ANYDNN_FORMULA void with_activation(ActivationKind kind, const Visit& visit) {
  switch (kind) {
    case ActivationKind::identity:
      return visit(Identity());
    case ActivationKind::relu:
      return visit(Relu());
  }
}

#include <lamina/loss.h>

struct Focal {
  LAMINA_OPTION(gamma, 2.0, "The larger it is, the less a row counts that is already right. 0 gives CrossEntropy",
                .min = 0);
  LAMINA_CLASS_WEIGHTS(class_weights, "A weight for each class, or `balanced` for the inverse of its frequency");
  LAMINA_OPERANDS(lamina::per_column(class_weights, 1));
  LAMINA_TRAITS(lamina::softmax | lamina::takes_logits | lamina::class_targets | lamina::gives_probabilities |
                lamina::sums_over_row);

  template <class T> T operator()(T logits, T target, T weight) const {
    const T log_p = log_softmax(logits);
    return -weight * target * lamina::pow(doubt(log_p), gamma) * log_p;
  }

  template <class T> T gradient(T logits, T target, T weight) const {
    const T log_p = log_softmax(logits), p = lamina::exp(log_p), rest = doubt(log_p);
    const T share = weight * target * lamina::pow(rest, gamma) * (1 - gamma * p * log_p / rest);
    return p * lamina::row_sum(share) - share;
  }

  template <class T> T predict(T logits) const {
    const T e = lamina::exp(logits - lamina::row_max(logits));
    return e * (1 / lamina::row_sum(e));
  }

  template <class T> static T log_softmax(T logits) {
    const T shifted = logits - lamina::row_max(logits);
    return shifted - lamina::log(lamina::row_sum(lamina::exp(shifted)));
  }

  /// This is 1 - p, kept above 0 since the gradient divides by it.
  template <class T> static T doubt(T log_p) { return lamina::max(-lamina::expm1(log_p), 1e-30); }
};
LAMINA_LOSS(Focal, "Cross-entropy times (1 - p)^gamma, where p is the probability of the right class");

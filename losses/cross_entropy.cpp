#include <lamina/loss.h>

struct CrossEntropy {
  LAMINA_OPTION(label_smoothing, 0.0, "The share of each target that is spread evenly over the classes", .min = 0,
                .max = 1);
  LAMINA_CLASS_WEIGHTS(class_weights, "A weight for each class, or `balanced` for the inverse of its frequency");
  LAMINA_OPERANDS(lamina::per_column(class_weights, 1));
  LAMINA_TRAITS(lamina::softmax | lamina::takes_logits | lamina::class_targets | lamina::gives_probabilities |
                lamina::sums_over_row);

  template <class T> T operator()(T logits, T target, T weight) const {
    const T shifted = logits - lamina::row_max(logits);
    const T share = weight * smoothed(target);
    return share * (lamina::log(lamina::row_sum(lamina::exp(shifted))) - shifted);
  }

  template <class T> T gradient(T logits, T target, T weight) const {
    const T share = weight * smoothed(target);
    return predict(logits) * lamina::row_sum(share) - share;
  }

  template <class T> T predict(T logits) const {
    const T e = lamina::exp(logits - lamina::row_max(logits));
    return e * (1 / lamina::row_sum(e));
  }

  template <class T> T smoothed(T target) const {
    return label_smoothing == 0 ? target : (1 - label_smoothing) * target + label_smoothing * lamina::row_mean(target);
  }
};
LAMINA_LOSS(CrossEntropy, "Negative log-likelihood of the softmax of the logits");

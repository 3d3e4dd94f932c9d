#include <lamina/loss.h>

struct BinaryCrossEntropy {
  LAMINA_LIST(pos_weight, (), "Multiplies the loss of a yes: one value, or one for each output", .min = 0);
  LAMINA_CLASS_WEIGHTS(class_weights, "A weight for each class, or `balanced` for the inverse of its frequency");
  LAMINA_OPERANDS(lamina::per_column(pos_weight, 1), lamina::per_column(class_weights, 1),
                  lamina::constant(class_weights.empty() ? 1 : class_weights.front()));
  LAMINA_TRAITS(lamina::takes_logits | lamina::binary_targets | lamina::gives_probabilities);

  template <class T> T operator()(T logit, T target, T yes, T weight, T first_weight) const {
    return label_weight(target, weight, first_weight) *
           (yes * target * lamina::softplus(-logit) + (1 - target) * lamina::softplus(logit));
  }

  template <class T> T gradient(T logit, T target, T yes, T weight, T first_weight) const {
    return label_weight(target, weight, first_weight) *
           ((1 - target) * predict(logit) - yes * target * predict(-logit));
  }

  template <class T> T predict(T logit) const { return lamina::sigmoid(logit); }

  /// The weight of the row's class. Where one output stands for two classes, the target of the first class is 0, so its
  /// weight has to be the starting value.
  template <class T> static T label_weight(T target, T weight, T first_weight) {
    return first_weight + lamina::row_sum(target * (weight - first_weight));
  }
};
LAMINA_LOSS(BinaryCrossEntropy,
            "Negative log-likelihood of a yes or no for each logit: two classes, or several labels at once");

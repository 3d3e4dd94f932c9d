#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/sample_store.h"
#include "prepare/preprocessing.h"

namespace lamina {

/// The most outputs that one call of a Mixer should be asked for.
inline constexpr std::int64_t outputs_at_once = 1 << 20;

/// Predicts rows whose raw columns come from two rows of a table. A column moves with all the inputs that it becomes,
/// and only a model's predictions are needed, so any plugin can be explained.
class Mixer {
 public:
  struct Member {
    /// It must outlive the mixer.
    const Preprocessing* preprocessing;
    /// Gives the decoded outputs.
    std::function<std::vector<double>(const Samples&)> predict;
    double ensemble_weight = 1;
  };

  /// The row `row`, with its cells in `columns` replaced by those of the row `donor`.
  struct Mixture {
    std::int64_t row;
    std::int64_t donor = 0;
    std::span<const int> columns = {};
  };

  Mixer(std::vector<Member> members, bool fp64);

  /// The raw columns that any member reads.
  const std::vector<std::string>& columns() const { return columns_; }
  std::int64_t rows() const;

  /// Appends the samples `picks`. Every member must be given the same rows, in its own encoding but without target
  /// statistics, since those are looked up anew for each mixture.
  void add_rows(std::size_t member, const Samples& samples, std::span<const std::int64_t> picks);

  /// The decoded outputs of `count` mixtures, as [mixture][output]. The device gets them in large batches.
  std::vector<double> predict(std::int64_t count, const std::function<Mixture(std::int64_t)>& mixture) const;

 private:
  struct Encoded {
    Member member;
    /// The number of the model's inputs, which is also the length of a row of `inputs`.
    int width = 0;
    /// For each of `columns_`, its inputs.
    std::vector<RowRange> places = {};
    std::vector<double> inputs = {};
  };

  template <class T> Samples mix(const Encoded& own, std::span<const Mixture> mixtures) const;

  std::vector<Encoded> members_;
  std::vector<std::string> columns_;
  bool fp64_;
};

}  // namespace lamina

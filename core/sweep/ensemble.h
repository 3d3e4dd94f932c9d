#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/model_file.h"
#include "sweep/kept_fits.h"
#include "train/evaluation.h"

namespace lamina {

/// The mean prediction of several models for one part of the data.
struct Blend {
  /// Where the models' parts differ, it holds the rows of all, with their targets but without inputs.
  Part part;
  /// [row][output], as `decode_outputs` gives them.
  std::vector<double> decoded;
  /// `loss`, which is the members' mean, and then the task's metrics.
  Value metrics;
};

/// A row is predicted only by the members that have it in their part `name`. So with folds, a validation row is never
/// predicted by a model that trained on it. The part has rows.
Blend blend(Device& device, std::span<const KeptFit> members, const std::string& name);

/// The same mean in bounded memory. Where the part `has_many_scores`, the predictions are not kept, and each pass over
/// them computes them again, a piece at a time.
class BlendInPieces {
 public:
  /// `members` must outlive it.
  BlendInPieces(Device& device, std::span<const KeptFit> members, const std::string& name);

  const Part& part() const { return whole_.part; }
  /// Calls `visit(rows, decoded)` for all rows of `part`, in order.
  void for_each(const std::function<void(RowRange, std::span<const double>)>& visit);
  Blend scored() &&;

 private:
  struct Member {
    const KeptFit& kept;
    const Part& part;
    Preprocessing preprocessing;
    Evaluator evaluator;
    std::vector<double> losses;
  };

  std::vector<double> predict(RowRange rows);

  Blend whole_;
  /// It is empty where `whole_` holds all the predictions.
  std::vector<Member> members_;
};

/// As `blend`, but `decoded` is empty where the part `has_many_scores`.
Blend blend_for_metrics(Device& device, std::span<const KeptFit> members, const std::string& name);

ModelFile model_file_of(Device& device, std::span<const KeptFit> members);

/// CSV with each row's number in the train file, its fold, its prediction and its targets, from the fits of one trial.
void write_out_of_fold(const std::filesystem::path& path, Device& device, std::span<const KeptFit> fits, int folds);

}  // namespace lamina

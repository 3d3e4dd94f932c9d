#include "model/feature_tensor.h"

#include <algorithm>
#include <cmath>

#include "prepare/data_kind.h"

namespace lamina {
namespace {

constexpr std::int64_t least_rows = 10'000;

enum Field { column, fill, offset, divisor, low, high, is_clipped, flags_missing, fields };

bool fits_row(const Feature& feature) {
  return feature.type == ColumnType::number && feature.scaler.knots.empty() &&
         feature.scaler.curve != Scaler::Curve::logarithm;
}

/// The rest must load by itself, so nothing else in it may refer to the features that are taken out.
bool may_be_split(const Preprocessing& preprocessing) {
  return preprocessing.kind == plain_table_kind() && !preprocessing.statistics;
}

}  // namespace

SplitFeatures::SplitFeatures(const Preprocessing& whole) : rest(whole) {
  if (!may_be_split(whole) || std::ssize(whole.features) <= least_rows) return;
  // The first stays, so that the rest is valid by itself.
  const auto first = std::find_if_not(whole.features.rbegin(), whole.features.rend() - 1, fits_row).base();
  if (whole.features.end() - first < least_rows) return;
  rest.features = std::vector(whole.features.begin(), first);
  rows.reserve((whole.features.end() - first) * fields);
  for (const Feature& feature : std::span(first, whole.features.end())) {
    rows.insert(rows.end(),
                {static_cast<double>(feature.column), feature.fill, feature.scaler.offset, feature.scaler.divisor,
                 feature.low, feature.high, feature.scaler.is_affine() ? 0.0 : 1.0, feature.flags_missing ? 1.0 : 0.0});
  }
}

void SplitFeatures::add_to(TensorWriter& writer, const std::string& prefix) const {
  if (!rows.empty()) writer.add(prefix + feature_tensor_name, {std::ssize(rows) / fields, fields}, rows, true);
}

Preprocessing with_feature_tensor(Preprocessing rest, const TensorFile& file, const std::string& prefix) {
  const TensorFile::Tensor* tensor = file.find(prefix + feature_tensor_name);
  if (tensor == nullptr) return rest;
  const auto require = [&](bool holds) { require_valid(holds, file.metadata(), "the tensor of features"); };
  require(may_be_split(rest) && tensor->shape.size() == 2 && tensor->shape[1] == fields);
  std::vector<bool> is_used(rest.columns.size());
  for (const Feature& feature : rest.features) is_used[feature.column] = true;
  for (const int used : rest.target_columns) is_used[used] = true;
  for (const int used : rest.constant_columns) is_used[used] = true;
  if (rest.weight_column >= 0) is_used[rest.weight_column] = true;
  const std::vector<double> rows = file.values(*tensor);
  rest.features.reserve(rest.features.size() + rows.size() / fields);
  for (std::size_t first = 0; first < rows.size(); first += fields) {
    const double* row = &rows[first];
    require(row[column] >= 0 && row[column] < static_cast<double>(is_used.size()) && row[divisor] > 0 &&
            std::isfinite(row[fill]) && std::isfinite(row[offset]));
    const auto position = static_cast<int>(row[column]);
    require(!is_used[position]);
    is_used[position] = true;
    const Scaler::Curve curve = row[is_clipped] != 0 ? Scaler::Curve::smooth_clip : Scaler::Curve::none;
    rest.features.push_back({.column = position,
                             .fill = row[fill],
                             .scaler = {.offset = row[offset], .divisor = row[divisor], .curve = curve},
                             .flags_missing = row[flags_missing] != 0,
                             .low = row[low],
                             .high = row[high]});
  }
  return rest;
}

}  // namespace lamina

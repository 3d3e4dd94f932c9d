#include "train/automatic_model.h"

#include <algorithm>
#include <bit>

#include "base/sparse_samples.h"
#include "config/config.h"

namespace lamina {
namespace {

constexpr double some_rows = 8'000;
constexpr double many_rows = 100'000;
constexpr int category_width = 8;
/// Past these, each number gets a narrower embedding, and then none.
constexpr std::int64_t many_numbers = 64;
constexpr std::int64_t most_embedded_numbers = 256;
constexpr double most_inputs_for_members = 2048;
constexpr std::size_t most_sparse_weights = 1 << 20;
constexpr std::size_t least_projection = 16;

std::int64_t count_of(const DataShape& shape, InputColumn::Kind kind) {
  return std::ranges::count(shape.inputs, kind, &InputColumn::kind);
}

/// The width of a narrow first layer for sparse rows, since one of full width would have far more weights than the rows
/// have values. It is at least the number of outputs, so that it does not limit their rank.
std::int64_t projection_for(const DataShape& shape) {
  const std::size_t outputs = std::max(shape.classes, shape.targets);
  return static_cast<std::int64_t>(
      std::max({std::bit_floor(most_sparse_weights / shape.inputs.size()), least_projection, outputs}));
}

}  // namespace

bool wants_embedded_model(const Value& config) {
  const Value* window = config.at("data").find("window");
  return is_automatic_model(config.at("model")) && config.at("effort") != "quick" &&
         (window == nullptr || window->is_null());
}

ModelChoices::ModelChoices(const Value& config, const Dataset& data)
    : is_embedded(wants_embedded_model(config) && data.preprocessing.kind == plain_table_kind()),
      inputs(static_cast<double>(data.shape.inputs.size())) {
  const auto rows = static_cast<double>(data.train.expected_count());
  is_embedded ? suit_embedded(rows, data.shape) : suit_plain(rows);
  if (held_sparsely(*data.train.samples) != nullptr && projection_for(data.shape) < width) {
    projection = projection_for(data.shape);
    // Deeper layers only learn such rows by heart.
    depth = 1;
  }
  if (is_automatic_model(config.at("model"))) take(config.at("model"));
  if (projection >= width || depth == 0) projection = 0;
}

void ModelChoices::suit_plain(double rows) {
  width = rows < few_rows ? 128 : 256;
  depth = rows < few_rows ? 1 : rows < many_rows ? 2 : 3;
  dropout = rows < many_rows ? 0.1 : 0;
}

/// The members of an ensemble gain the most, and cost the least, where there are few rows.
void ModelChoices::suit_embedded(double rows, const DataShape& shape) {
  const std::int64_t numbers = count_of(shape, InputColumn::Kind::number);
  const int number_width = numbers > most_embedded_numbers ? 1 : numbers > many_numbers ? 4 : 8;
  if (number_width > 1) embedding = Value::map({{"type", "MixedEmbedding"}, {"embedding_dim", number_width}});
  // A few hundred rows cannot tell fine detail from noise.
  if (number_width > 1 && rows < few_rows) {
    embedding.set("ramps", 0.1);
    embedding.set("waves", 0.0);
  }
  inputs += static_cast<double>(numbers * (number_width - 1) +
                                count_of(shape, InputColumn::Kind::category) * (category_width - 1));
  width = rows < few_rows ? 128 : 256;
  depth = rows < few_rows ? 2 : 3;
  dropout = rows < few_rows ? 0.1 : rows < many_rows ? 0.05 : 0;
  members = inputs > most_inputs_for_members || rows >= many_rows ? 1 : rows < some_rows ? 8 : 4;
}

void ModelChoices::take(const Value& given) {
  const Value set = resolve_options(given, automatic_model_specs(), "the automatic model");
  if (!set.at("width").is_null()) width = set.at("width").integer();
  if (!set.at("depth").is_null()) depth = set.at("depth").integer();
  if (!set.at("dropout").is_null()) dropout = set.at("dropout").number();
  if (!set.at("members").is_null()) members = set.at("members").integer();
  if (!set.at("activation").is_null()) activation = set.at("activation");
  const Value& own = set.at("embedding");
  if (own.is_map() && own.find("type") == nullptr) {
    if (embedding.is_null()) return;
    for (const Value::Entry& option : own.entries()) embedding.set(option.key, option.value);
  } else if (!own.is_null()) {
    embedding = own == false ? Value() : own;
  }
}

Value ModelChoices::layers() const {
  Value list = Value::list();
  if (is_embedded) {
    // A category with few rows then stays near the one for unknown categories.
    const Value start = Value::map({{"type", "Normal"}, {"std", 0.05}});
    list.push_back(Value::map({{"type", "Embedding"}, {"embedding_dim", category_width}, {"init", start}}));
  }
  if (!embedding.is_null()) list.push_back(embedding);
  if (members > 1) {
    list.push_back(Value::map({{"type", "Members"}, {"count", members}}));
    list.push_back(Value::map({{"type", "MemberScale"}, {"mean", 0.0}, {"deviation", 1.0}}));
  }
  if (projection > 0) list.push_back(Value::map({{"type", "Linear"}, {"units", projection}}));
  for (std::int64_t i = 0; i < depth; ++i) {
    list.push_back(Value::map({{"type", "Linear"}, {"units", width}}));
    list.push_back(activation);
    if (dropout > 0) list.push_back(Value::map({{"type", "Dropout"}, {"p", dropout}}));
  }
  list.push_back(members > 1 ? "MemberLinear" : "Linear");
  return list;
}

}  // namespace lamina

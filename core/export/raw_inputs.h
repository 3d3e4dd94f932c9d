#pragma once

#include <map>
#include <span>

#include "export/graph.h"
#include "model/model_file.h"

namespace lamina {

/// A graph's inputs, which take a table's raw columns in the order of the training file: `features` (float32) for
/// numbers, booleans and categories that are numbers, `categories` (text) for the other categories, and `dates`
/// (float64 days since 1970). Only those that have a column exist.
class RawInputs {
 public:
  RawInputs(Graph& graph, std::span<const TrainedModel> members);

  /// Adds one member's preprocessing, and returns its model's input.
  int encode(const Preprocessing& preprocessing);

 private:
  enum class Port { features, categories, dates };

  struct Place {
    Port port;
    int index = 0;
  };

  /// Some of a model's inputs, and where each of them belongs.
  struct Block {
    int matrix;
    std::vector<int> places;
  };

  int column(const Feature& feature);
  int is_missing(int numbers, const Preprocessing& preprocessing);
  void encode_numbers(const Preprocessing& preprocessing, std::vector<Block>& blocks);
  int encode_date(const Feature& feature);
  int encode_category(const Feature& feature, const Preprocessing& preprocessing);

  Graph& graph_;
  std::map<Port, int> ports_;
  /// By the column's position in the training file.
  std::map<int, Place> places_;
};

}  // namespace lamina

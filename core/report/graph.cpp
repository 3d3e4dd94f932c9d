#include "report/graph.h"

#include <algorithm>
#include <optional>

namespace lamina {
namespace {

/// The nodes are the input, the layers and the losses, in that order. This has the nodes that each one reads.
std::vector<std::vector<int>> sources_of_nodes(const Model& model) {
  std::vector<std::vector<int>> nodes(1);
  for (const Layer& layer : model.layers) nodes.push_back(layer.sources());
  for (const Head& head : model.heads) nodes.push_back({head.absorbed >= 0 ? head.absorbed : head.loss.source});
  for (std::vector<int>& sources : nodes) {
    for (int& source : sources) source -= input_layer;
  }
  return nodes;
}

/// Where a line joins a node from the side. It may go on downward, to a later node.
const char* junction(bool is_leftmost, bool is_rightmost, bool goes_on) {
  if (is_leftmost) return goes_on ? "├" : "└";
  if (is_rightmost) return goes_on ? "┤" : "┘";
  return goes_on ? "┼" : "┴";
}

/// A node's output runs down a lane of its own, as far as the last node that reads it.
std::vector<std::string> draw_lanes(const std::vector<std::vector<int>>& nodes) {
  std::vector<int> last_reader(nodes.size(), -1);
  for (int node = 0; node < std::ssize(nodes); ++node) {
    for (const int source : nodes[node]) last_reader[source] = node;
  }
  std::vector<std::optional<int>> lanes;
  std::vector<std::string> lines;
  for (int node = 0; node < std::ssize(nodes); ++node) {
    const auto is_read = [&](const std::optional<int>& lane) { return lane && std::ranges::count(nodes[node], *lane); };
    const auto ends = [&](const std::optional<int>& lane) { return lane && last_reader[*lane] == node; };
    auto own = std::ranges::find_if(lanes, ends) - lanes.begin();
    if (own == std::ssize(lanes)) own = std::ranges::find(lanes, std::optional<int>()) - lanes.begin();
    if (own == std::ssize(lanes)) lanes.emplace_back();
    auto left = own, right = own;
    for (std::ptrdiff_t lane = 0; lane < std::ssize(lanes); ++lane) {
      if (!is_read(lanes[lane])) continue;
      left = std::min(left, lane);
      right = std::max(right, lane);
    }
    std::string& line = lines.emplace_back();
    for (std::ptrdiff_t lane = 0; lane < std::ssize(lanes); ++lane) {
      const char* across = lane > left && lane <= right ? "─" : " ";
      if (lane > 0) line += across;
      if (lane == own) {
        line += "o";
      } else if (is_read(lanes[lane])) {
        line += junction(lane == left, lane == right, !ends(lanes[lane]));
      } else {
        line += lanes[lane] ? "│" : across;
      }
      if (ends(lanes[lane])) lanes[lane].reset();
    }
    if (last_reader[node] >= 0) lanes[own] = node;
  }
  return lines;
}

}  // namespace

bool has_branches(const Model& model) {
  const std::vector<std::vector<int>> nodes = sources_of_nodes(model);
  for (int node = 1; node < std::ssize(nodes); ++node) {
    if (std::ranges::any_of(nodes[node], [&](int source) { return source != node - 1; })) return true;
  }
  return false;
}

TextTable with_graph(TextTable layer_rows, const Model& model) {
  if (!has_branches(model)) return layer_rows;
  std::vector<std::string> lines = draw_lanes(sources_of_nodes(model));
  lines.insert(lines.begin(), "graph");
  for (std::size_t row = 0; row < lines.size(); ++row) layer_rows[row].insert(layer_rows[row].begin(), lines[row]);
  return layer_rows;
}

}  // namespace lamina

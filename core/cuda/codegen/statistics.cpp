#include "cuda/codegen/statistics.h"

namespace lamina {
namespace {

// The rows of the buffer of statistics that hold sums.
constexpr int first_sum_row = 2;

}  // namespace

void write_statistics(ProgramWriter& writer, const Stage& stage, const Instance& chain, bool is_backward) {
  const Place kept = writer.in_arena(stage.statistics).value();
  Instance type{"BatchStatistics", {chain, kept}};
  for (const Operand& operand : writer.model().layers[stage.links.front().layer].operands) {
    if (operand.is_statistic()) type.arguments.emplace_back(statistic_type(writer, operand));
  }
  // Each warp leaves a part of the two statistics, of the bias's gradient and of each parameter's.
  int sums = 3;
  for (const Link& link : stage.links) sums += static_cast<int>(writer.model().layers[link.layer].tensors.size());
  const Launch launch{.members = stage.members,
                      .kernel = "statistics",
                      .depth = static_cast<int>(ceil_div(stage.width, statistics_shape.chunk)),
                      .threads = block_threads,
                      .shared_bytes = sums * block_threads / 32 * statistics_shape.chunk * writer.real_bytes()};
  const auto write_rounds = [&](int first, int last) {
    writer.kernel(launch,
                  print(type) + "::" + print_call({is_backward ? "backward" : "forward", {first, last}}, "run"));
  };
  writer.use("statistics");
  const int last = is_backward ? 1 : 2;
  if (writer.job().ranks == nullptr) return write_rounds(0, last);
  for (int round = 0; round < last; ++round) {
    write_rounds(round, round);
    writer.launch({.kind = Launch::Kind::arena_sum,
                   .offset = kept.offset + (first_sum_row + round) * kept.stride * writer.real_bytes(),
                   .count = (is_backward ? 2 : 1) * kept.stride});
  }
  write_rounds(last, last);
}

}  // namespace lamina

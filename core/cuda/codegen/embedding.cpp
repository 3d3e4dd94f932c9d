// The block counts repeat those of the tasks in kernels/, and the generated source asserts that they agree.

#include "cuda/codegen/embedding.h"

#include <algorithm>
#include <bit>

#include "cuda/codegen/chain.h"

namespace lamina {
namespace {

using Form = Embedding::Form;

// A thread takes this many neighbouring values of a table's row.
constexpr int table_run = 8;
// Each row of a short table is looked up by much of the batch, so a block of TableGradient takes fewer of its rows.
constexpr int max_short_table = 64;
constexpr int short_table_span = 8;
constexpr int long_table_span = 128;
// With more warps than this for each multiprocessor, a warp of Encode takes more rows for each weight that it reads.
constexpr int max_encoding_warps = 32;

/// Consecutive numbers need no table in memory.
template <class Whole> Instance list_of(const std::vector<Whole>& numbers) {
  if (std::ranges::adjacent_find(numbers, [](Whole a, Whole b) { return b != a + 1; }) == numbers.end())
    return {"Counting", {numbers.empty() ? 0 : numbers.front()}};
  return {"Listed", {numbers.begin(), numbers.end()}};
}

Instance operand_type(const ProgramWriter& writer, const Embedding& embedding, const Operand& operand) {
  if (operand.kind == Operand::Kind::constant)
    return {"TermConstant", {std::bit_cast<std::int64_t>(operand.values[0])}};
  if (operand.kind == Operand::Kind::table_rows) return {"TableRows", {list_of(embedding.table_starts)}};
  return {"TermValue",
          {writer.tensor(operand.index), operand.kind == Operand::Kind::bin_end ? 1 : 0,
           writer.layout().places[operand.index].trains}};
}

}  // namespace

EmbeddingWriter::EmbeddingWriter(ProgramWriter& writer, int stage, const EmbeddingPlaces& places)
    : writer_(writer), stage_(writer.plan().stages[stage]), places_(places) {
  writer.use(stage_.runs_backward ? "embedding_gradient" : "embedding");
  for (const EmbeddedColumns& columns : stage_.embedded) parts_.push_back(layer_part(columns));
  const int copies = static_cast<int>(stage_.copied.size());
  if (copies == 0) return;
  const Name type = writer.declare(describe("Copies" + std::to_string(stage), stage_.copied, stage_.width - copies));
  parts_.push_back({on_threads("CopyColumns", type, copies), on_threads("CopyBack", type, copies)});
}

void EmbeddingWriter::forward() const {
  std::vector<Task> tasks;
  tasks.reserve(parts_.size());
  for (const Part& part : parts_) tasks.push_back(part.forward);
  write_tasks(writer_, "embedding", {"embedding_kernel", {}}, tasks);
}

void EmbeddingWriter::backward(std::vector<Task>& updates) const {
  std::vector<Task> tasks;
  for (const Part& part : parts_) {
    tasks.push_back(part.input_gradient);
    if (part.update) updates.push_back(*part.update);
  }
  if (places_.input_gradient) write_tasks(writer_, "embedding_backward", {"embedding_kernel", {}}, tasks);
}

Description EmbeddingWriter::describe(const std::string& name, const std::vector<int>& inputs, int first_output) const {
  Description description{name};
  description.alias("Rows", places_.rows.type());
  description.alias("Input", places_.input);
  description.alias("Output", places_.output);
  description.alias("Slope", places_.slope);
  description.alias("OutputGradient", places_.output_gradient);
  description.alias("InputGradient", places_.input_gradient);
  description.alias("Columns", list_of(inputs));
  description.constant("count", inputs.size());
  description.constant("first_output", first_output);
  return description;
}

EmbeddingWriter::Part EmbeddingWriter::layer_part(const EmbeddedColumns& columns) {
  const Layer& layer = writer_.model().layers[columns.layer];
  const Embedding& embedding = layer.embedding.value();
  Description description = describe("Embedding" + std::to_string(columns.layer), columns.inputs, columns.first_output);
  Instance operands{"List", {}};
  for (const Operand& operand : layer.operands)
    operands.arguments.emplace_back(operand_type(writer_, embedding, operand));
  std::optional<Place> saved;
  if (stage_.runs_backward && embedding.form != Form::projections)
    saved = writer_.reserve(writer_.plan().real, std::ssize(columns.inputs), padded(places_.rows.most()));
  description.alias("Layer", write_layer(writer_, columns.layer));
  description.alias("Operands", operands);
  description.alias("Saved", saved);
  description.alias("Weight", writer_.tensor(layer.tensors[Embedding::weight]));
  if (embedding.form == Form::numbers) description.alias("Bias", writer_.tensor(layer.tensors[Embedding::bias]));
  if (embedding.form == Form::categories) description.alias("Starts", list_of(embedding.table_starts));
  description.constant("width", embedding.width);
  description.constant("terms", embedding.terms);
  description.constant("codes", embedding.codes);
  const Name type = writer_.declare(description);
  if (embedding.form == Form::projections)
    return {on_threads("Project", type, embedding.terms), on_threads("ProjectBack", type, layer.input_width)};
  Part part = embedding.form == Form::categories ? lookup_part(embedding, type) : encoding_part(layer, type);
  if (layer.frozen) part.update.reset();
  return part;
}

EmbeddingWriter::Part EmbeddingWriter::lookup_part(const Embedding& embedding, const Name& type) const {
  const std::int64_t count = std::ssize(embedding.columns);
  const std::int64_t runs = ceil_div(embedding.width, table_run);
  std::vector<std::int64_t> first_blocks{0};
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t rows = embedding.table_starts[i + 1] - embedding.table_starts[i];
    first_blocks.push_back(first_blocks.back() +
                           ceil_div(rows, rows <= max_short_table ? short_table_span : long_table_span));
  }
  const int marks_bytes = long_table_span * block_warps * static_cast<int>(sizeof(unsigned));
  return {on_threads("LookUp", type, count * runs), on_threads("LookUpBack", type, count),
          Task{.type = {"TableGradient", {type, list_of(first_blocks), first_blocks.back()}},
               .blocks = first_blocks.back() * runs,
               .shared_bytes = task_threads * table_run * writer_.real_bytes() + marks_bytes}};
}

EmbeddingWriter::Part EmbeddingWriter::encoding_part(const Layer& layer, const Name& type) const {
  const Embedding& embedding = layer.embedding.value();
  const std::int64_t count = std::ssize(embedding.columns);
  const auto units = [&](int tiles) { return count * ceil_div(places_.rows.most(), 16 * tiles); };
  const std::int64_t most = std::int64_t{max_encoding_warps} * writer_.gpu().multiprocessors;
  int tiles = 1;
  const int most_tiles = !writer_.plan().bf16_products ? 1 : embedding.width > 16 ? 2 : 4;
  while (tiles < most_tiles && units(tiles) * std::ssize(writer_.job().trials) > most) tiles *= 2;
  // A warp first holds 32 rows of 17 values, and then its sums for the weights, the bias and the operands.
  const int sums = 16 * (17 * embedding.codes + 1 + static_cast<int>(layer.operands.size()));
  return {Task{.type = {"Encode", {type, tiles}}, .blocks = ceil_div(units(tiles), block_warps)},
          on_threads("EncodeBack", type, count),
          Task{.type = {"EncodingGradient", {type}},
               .blocks = count * ceil_div(embedding.terms, 16),
               .shared_bytes = block_warps * std::max(32 * 17, sums) * writer_.real_bytes()}};
}

Task EmbeddingWriter::on_threads(const char* skeleton, const Name& type, std::int64_t width) const {
  return {.type = {skeleton, {type}}, .blocks = ceil_div(places_.rows.most() * width, task_threads)};
}

}  // namespace lamina

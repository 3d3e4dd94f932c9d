#include "cuda/codegen/program_writer.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>

#include "cuda/codegen/optimizer.h"
#include "cuda/codegen/plugin_source.h"

namespace lamina {

Place ProgramWriter::reserve(Element element, std::int64_t rows, std::int64_t stride, int members) {
  const Place place{Place::Kind::arena, element, program_.arena_bytes, stride, false, members};
  program_.arena_bytes += round_up(rows * members * stride * size_of(element), 256);
  return place;
}

std::optional<Place> ProgramWriter::in_arena(int buffer) const {
  if (buffer < 0) return std::nullopt;
  const Buffer& b = plan().buffers[buffer];
  return Place{Place::Kind::arena, b.element, b.offset, b.stride, b.shared, b.members};
}

Place ProgramWriter::weights_of(int tensor) const {
  const TensorPlace& place = layout().places[tensor];
  return {.kind = Place::Kind::weights,
          .element = plan().real,
          .offset = place.offset,
          .stride = place.is_matrix ? place.stride : 0,
          .members = place.members,
          .member_stride = place.members > 1 ? place.member_size() : 0};
}

Place ProgramWriter::rounded_of(int tensor) const {
  Place place = weights_of(tensor);
  place.kind = Place::Kind::rounded;
  place.element = Element::bf16;
  return place;
}

Place ProgramWriter::transposed_of(int tensor) const {
  const TensorPlace& place = layout().places[tensor];
  return {Place::Kind::transposed, Element::bf16, place.offset, place.size / place.stride};
}

Instance ProgramWriter::tensor(int index) const {
  const TensorPlace& place = layout().places[index];
  const bool rounded = plan().bf16_products && program_.publishes && place.is_matrix;
  const bool transposed = std::ranges::count(program_.transposed, index) > 0;
  const bool split = std::ranges::count(program_.split, index) > 0;
  const int group = plan().training ? job_.optimizer().tensor_groups[index] : 0;
  const bool is_orthogonalized = plan().training && job_.optimizer().orthogonalized.contains(index);
  return {"Tensor",
          {place.offset, place.member_size() / place.stride, place.stride, place.decays, rounded, transposed, split,
           place.members, group, is_orthogonalized}};
}

Name ProgramWriter::use(const LaminaPlugin& plugin) {
  auto source = std::ranges::find_if(
      sources_, [&](const LaminaPlugin* known) { return std::string_view(known->source) == plugin.source; });
  if (source == sources_.end()) source = sources_.insert(source, &plugin);
  return {fmt::format("plugin_{}::{}", source - sources_.begin(), plugin.name)};
}

bool ProgramWriter::state_outgrows_cache() const {
  if (!plan().training) return false;
  const std::int64_t arrays = std::ssize(job_.trials) * (1 + job_.weight_states());
  return arrays * program_.layout.size * real_bytes() > gpu_.cache_bytes;
}

void ProgramWriter::split_if_large(int tensor) {
  if (plan().bf16_products && state_outgrows_cache()) program_.split.push_back(tensor);
}

void ProgramWriter::declare(const std::string& text) { declarations_ += text + "\n\n"; }

Name ProgramWriter::declare(const Description& description) {
  declare(print(description));
  return {description.name};
}

void ProgramWriter::kernel(Launch launch, const std::string& body, int min_blocks) {
  launch.kernel += fmt::format("_{}", program_.launches.size());
  declare(
      fmt::format("#if !defined(LAMINA_LAUNCH) || LAMINA_LAUNCH == {}\n"
                  "extern \"C\" __global__ void __launch_bounds__({}, {}) {}(const __grid_constant__ Run run{}) {{\n  "
                  "{}\n}}\n#endif",
                  program_.launches.size(), launch.threads, min_blocks, launch.kernel,
                  launch.stage < 0 ? "" : ", const __grid_constant__ ProductMaps maps", body));
  program_.launches.push_back(std::move(launch));
}

void ProgramWriter::finish(int tile_rows, int tile_threads, int held_fragments) {
  std::string& source = program_.source;
  source = sdk_includes() + optimizer_source(job_, plan().training);
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    source += fmt::format("namespace plugin_{} {{\n{}\n}}\n", i, plugin_source(*sources_[i]));
  }

  std::string constants;
  const auto define = [&](const char* type, const char* name, const auto& value) {
    constants += fmt::format("inline constexpr {} {} = {};\n", type, name, value);
  };
  define("bool", "has_ranks", program_.plan.training && job_.ranks != nullptr);
  define("bool", "training", program_.plan.training);
  define("bool", "bf16_products", plan().bf16_products);
  define("bool", "overlaps_launches", gpu_.overlaps_launches());
  define("bool", "state_outgrows_cache", state_outgrows_cache());
  define("Index", "arena_bytes", program_.arena_bytes);
  define("Index", "tensor_size", program_.layout.size);
  define("int", "options", tables_.options.size());
  define("int", "order_stride", program_.order_stride);
  define("int", "inputs", model().input_width());
  define("int", "targets", model().data.classes > 0 ? 0 : model().data.targets);
  define("int", "outputs", model().output_width());
  define("int", "heads", model().heads.size());
  define("bool", "has_listed_losses", model().has_listed_losses());

  define("int", "tile_rows", tile_rows);
  define("int", "tile_threads", tile_threads);
  define("int", "held_fragments", held_fragments);

  source += fmt::format(
      "#line {} \"generated.cu\"\nnamespace lamina {{\nusing Real = LAMINA_REAL;\nnamespace job {{\n{}}}\n}}\n\n",
      std::count(source.begin(), source.end(), '\n') + 2, constants);
  for (const std::string& skeleton : skeletons_) source += fmt::format("#include \"cuda/kernels/{}.cuh\"\n", skeleton);
  source += "\nnamespace lamina {\n\n" + declarations_ + "}\n";
}

}  // namespace lamina

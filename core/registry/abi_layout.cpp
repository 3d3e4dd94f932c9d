// What plugins have compiled in. A line here is never changed or removed: a struct that starts with its size
// may gain fields at its end, and an enum may gain values.

#include <lamina/abi.h>
#include <lamina/kernels.h>

#include <cstddef>

#define PIN(Struct, field, offset, bytes) \
  static_assert(offsetof(Struct, field) == (offset) && sizeof(Struct::field) == (bytes))

// NOLINTBEGIN(bugprone-sizeof-expression): some of the fields are pointers.
static_assert(LAMINA_KIND_POINTWISE == 0);
static_assert(LAMINA_KIND_ROW == 1);
static_assert(LAMINA_KIND_GENERAL == 2);
static_assert(LAMINA_KIND_LOSS == 3);

static_assert(LAMINA_FLOAT32 == 0);
static_assert(LAMINA_FLOAT64 == 1);
static_assert(LAMINA_INT64 == 2);

static_assert(LAMINA_MODE_INFERENCE == 0);
static_assert(LAMINA_MODE_TRAINING == 1);
static_assert(LAMINA_MODE_SURROGATE == 2);
static_assert(LAMINA_MODE_PREDICT == 3);

static_assert(LAMINA_TRAIT_UNIFORM_NOISE == 1);
static_assert(LAMINA_TRAIT_NORMAL_NOISE == 2);
static_assert(LAMINA_TRAIT_SOFTMAX == 4);
static_assert(LAMINA_TRAIT_GIVES_PROBABILITIES == 8);
static_assert(LAMINA_TRAIT_AFFINE == 16);
static_assert(LAMINA_TRAIT_BACKWARD_NEEDS_INPUT == 32);
static_assert(LAMINA_TRAIT_BACKWARD_NEEDS_OUTPUT == 64);
static_assert(LAMINA_TRAIT_NOT_CAPTURABLE == 128);
static_assert(LAMINA_TRAIT_CATEGORY_INDICES == 256);
static_assert(LAMINA_TRAIT_TAKES_LOGITS == 512);
static_assert(LAMINA_TRAIT_CLASS_TARGETS == 1024);
static_assert(LAMINA_TRAIT_BINARY_TARGETS == 2048);
static_assert(LAMINA_TRAIT_RAW_TARGETS == 4096);
static_assert(LAMINA_TRAIT_SUMS_OVER_ROW == 8192);
static_assert(LAMINA_TRAIT_NON_NEGATIVE_TARGETS == 16384);

static_assert(LAMINA_OPTION_REAL == 0);
static_assert(LAMINA_OPTION_INTEGER == 1);
static_assert(LAMINA_OPTION_BOOLEAN == 2);
static_assert(LAMINA_OPTION_CHOICE == 3);
static_assert(LAMINA_OPTION_LIST == 4);
static_assert(LAMINA_OPTION_WIDTH == 5);
static_assert(LAMINA_OPTION_CLASS_WEIGHTS == 6);
static_assert(LAMINA_OPTION_LAYERS == 7);
static_assert(LAMINA_OPTION_INITIALIZER == 8);

static_assert(LAMINA_OPERAND_PARAMETER == 0);
static_assert(LAMINA_OPERAND_SHARED_PARAMETER == 1);
static_assert(LAMINA_OPERAND_CONSTANT == 2);
static_assert(LAMINA_OPERAND_PER_OUTPUT == 3);
static_assert(LAMINA_OPERAND_BLOCK_INPUT == 4);
static_assert(LAMINA_OPERAND_MODEL_INPUT == 5);

static_assert(LAMINA_COLUMN_NUMBER == 0);
static_assert(LAMINA_COLUMN_FLAG == 1);
static_assert(LAMINA_COLUMN_CATEGORY == 2);
static_assert(LAMINA_COLUMN_DERIVED == 3);

PIN(LaminaOption, size, 0, 4);
PIN(LaminaOption, type, 4, 4);
PIN(LaminaOption, name, 8, 8);
PIN(LaminaOption, help, 16, 8);
PIN(LaminaOption, defaults, 24, 8);
PIN(LaminaOption, default_count, 32, 8);
PIN(LaminaOption, min, 40, 8);
PIN(LaminaOption, max, 48, 8);
PIN(LaminaOption, excludes_min, 56, 4);
PIN(LaminaOption, excludes_max, 60, 4);
PIN(LaminaOption, choices, 64, 8);
PIN(LaminaOption, start_only, 72, 4);

PIN(LaminaNumbers, values, 0, 8);
PIN(LaminaNumbers, count, 8, 8);
static_assert(sizeof(LaminaNumbers) == 16);

PIN(LaminaOperand, size, 0, 4);
PIN(LaminaOperand, kind, 4, 4);
PIN(LaminaOperand, name, 8, 8);
PIN(LaminaOperand, value, 16, 8);
PIN(LaminaOperand, list, 24, 16);

PIN(LaminaFormulaCall, size, 0, 4);
PIN(LaminaFormulaCall, dtype, 4, 4);
PIN(LaminaFormulaCall, mode, 8, 4);
PIN(LaminaFormulaCall, width, 12, 4);
PIN(LaminaFormulaCall, rows, 16, 8);
PIN(LaminaFormulaCall, arguments, 24, 8);
PIN(LaminaFormulaCall, given, 32, 8);
PIN(LaminaFormulaCall, result, 40, 8);
PIN(LaminaFormulaCall, slope, 48, 8);
PIN(LaminaFormulaCall, result_gradient, 56, 8);
PIN(LaminaFormulaCall, gradients, 64, 8);

PIN(LaminaColumn, kind, 0, 4);
PIN(LaminaColumn, categories, 4, 4);
PIN(LaminaColumn, source, 8, 4);
static_assert(sizeof(LaminaColumn) == 12);

PIN(LaminaTensor, size, 0, 4);
PIN(LaminaTensor, is_parameter, 4, 4);
PIN(LaminaTensor, name, 8, 8);
PIN(LaminaTensor, shape, 16, 8);
PIN(LaminaTensor, rank, 24, 4);
PIN(LaminaTensor, is_normal, 28, 4);
PIN(LaminaTensor, offset, 32, 8);
PIN(LaminaTensor, scale, 40, 8);
PIN(LaminaTensor, initializer, 48, 4);
PIN(LaminaTensor, fan_in, 56, 8);
PIN(LaminaTensor, fan_out, 64, 8);

PIN(LaminaSetup, size, 0, 4);
PIN(LaminaSetup, input_width, 4, 4);
PIN(LaminaSetup, input_columns, 8, 8);
PIN(LaminaSetup, context, 16, 8);
PIN(LaminaSetup, add_tensor, 24, 8);
PIN(LaminaSetup, set_output, 32, 8);
PIN(LaminaSetup, set_workspace, 40, 8);

PIN(LaminaFit, size, 0, 4);
PIN(LaminaFit, width, 4, 4);
PIN(LaminaFit, rows, 8, 8);
PIN(LaminaFit, inputs, 16, 8);
PIN(LaminaFit, tensors, 24, 8);

PIN(LaminaView, data, 0, 8);
PIN(LaminaView, trial_stride, 8, 8);
PIN(LaminaView, row_stride, 16, 8);
static_assert(sizeof(LaminaView) == 24);

PIN(LaminaProduct, size, 0, 4);
PIN(LaminaProduct, transpose_a, 4, 4);
PIN(LaminaProduct, transpose_b, 8, 4);
PIN(LaminaProduct, m, 16, 8);
PIN(LaminaProduct, n, 24, 8);
PIN(LaminaProduct, k, 32, 8);
PIN(LaminaProduct, a, 40, 24);
PIN(LaminaProduct, b, 64, 24);
PIN(LaminaProduct, c, 88, 24);

PIN(LaminaLaunch, size, 0, 4);
PIN(LaminaLaunch, shared_bytes, 4, 4);
PIN(LaminaLaunch, kernel, 8, 8);
PIN(LaminaLaunch, grid, 16, 12);
PIN(LaminaLaunch, block, 28, 12);
PIN(LaminaLaunch, arguments, 40, 8);

PIN(LaminaPass, size, 0, 4);
PIN(LaminaPass, dtype, 4, 4);
PIN(LaminaPass, mode, 8, 4);
PIN(LaminaPass, on_gpu, 12, 4);
PIN(LaminaPass, trials, 16, 4);
PIN(LaminaPass, rows, 20, 4);
PIN(LaminaPass, total_rows, 24, 4);
PIN(LaminaPass, first_row, 28, 4);
PIN(LaminaPass, input, 32, 24);
PIN(LaminaPass, output, 56, 24);
PIN(LaminaPass, output_gradient, 80, 24);
PIN(LaminaPass, input_gradient, 104, 24);
PIN(LaminaPass, workspace, 128, 24);
PIN(LaminaPass, tensors, 152, 8);
PIN(LaminaPass, gradients, 160, 8);
PIN(LaminaPass, seeds, 168, 8);
PIN(LaminaPass, step, 176, 8);
PIN(LaminaPass, step_offset, 184, 4);
PIN(LaminaPass, noise_stream, 188, 4);
PIN(LaminaPass, stream, 192, 8);
PIN(LaminaPass, context, 200, 8);
PIN(LaminaPass, product, 208, 8);
PIN(LaminaPass, launch, 216, 8);
PIN(LaminaPass, sum_across_ranks, 224, 8);

PIN(LaminaGraph, size, 0, 4);
PIN(LaminaGraph, context, 8, 8);
PIN(LaminaGraph, constant, 16, 8);
PIN(LaminaGraph, node, 24, 8);

PIN(LaminaPlugin, size, 0, 4);
PIN(LaminaPlugin, abi_version, 4, 4);
PIN(LaminaPlugin, kind, 8, 4);
PIN(LaminaPlugin, version, 12, 4);
PIN(LaminaPlugin, traits, 16, 8);
PIN(LaminaPlugin, name, 24, 8);
PIN(LaminaPlugin, help, 32, 8);
PIN(LaminaPlugin, source, 40, 8);
PIN(LaminaPlugin, source_file, 48, 8);
PIN(LaminaPlugin, options, 56, 8);
PIN(LaminaPlugin, option_count, 64, 4);
PIN(LaminaPlugin, operand_count, 68, 4);
PIN(LaminaPlugin, kinks, 72, 16);
PIN(LaminaPlugin, domain_min, 88, 8);
PIN(LaminaPlugin, domain_max, 96, 8);
PIN(LaminaPlugin, create, 104, 8);
PIN(LaminaPlugin, destroy, 112, 8);
PIN(LaminaPlugin, operand, 120, 8);
PIN(LaminaPlugin, formula_forward, 128, 8);
PIN(LaminaPlugin, formula_backward, 136, 8);
PIN(LaminaPlugin, setup, 144, 8);
PIN(LaminaPlugin, fit, 152, 8);
PIN(LaminaPlugin, forward, 160, 8);
PIN(LaminaPlugin, backward, 168, 8);
PIN(LaminaPlugin, trace, 176, 8);

// Version 2 added these.
static_assert(LAMINA_KIND_EMBEDDING == 4);
static_assert(LAMINA_TRAIT_PER_MEMBER == 32768);
static_assert(LAMINA_OPTION_MEMBERS == 9);

static_assert(LAMINA_OPERAND_NEXT_PART == 6);
static_assert(LAMINA_OPERAND_BATCH_MEAN == 7);
static_assert(LAMINA_OPERAND_BATCH_VARIANCE == 8);
static_assert(LAMINA_OPERAND_MEMBER_PARAMETER == 9);
static_assert(LAMINA_OPERAND_BIN_START == 10);
static_assert(LAMINA_OPERAND_BIN_END == 11);
static_assert(LAMINA_OPERAND_TABLE_ROWS == 12);
static_assert(LAMINA_OPERAND_SECOND_INPUT == 13);
static_assert(LAMINA_OPERAND_NEXT_OUTPUT == 14);
static_assert(LAMINA_UNITS_VALUE == 0);
static_assert(LAMINA_UNITS_SPREAD == 1);
static_assert(LAMINA_UNITS_NONE == 2);

static_assert(LAMINA_EMBEDS_NUMBERS == 0);
static_assert(LAMINA_EMBEDS_CATEGORIES == 1);
static_assert(LAMINA_EMBEDS_PROJECTIONS == 2);

PIN(LaminaOperand, deviation, 40, 8);
PIN(LaminaSetup, members, 48, 4);
PIN(LaminaPass, member_strides, 232, 8);

PIN(LaminaEmbedding, size, 0, 4);
PIN(LaminaEmbedding, form, 4, 4);
PIN(LaminaEmbedding, width, 8, 4);
PIN(LaminaEmbedding, terms, 12, 4);
PIN(LaminaEmbedding, codes, 16, 4);
PIN(LaminaEmbedding, initializer, 20, 4);
PIN(LaminaEmbedding, name, 24, 8);
PIN(LaminaEmbedding, deviation, 32, 8);

PIN(LaminaPlugin, embedding, 184, 8);
PIN(LaminaPlugin, activate, 192, 8);
PIN(LaminaPlugin, trace_activation, 200, 8);
PIN(LaminaPlugin, state_names, 208, 8);
PIN(LaminaPlugin, formula_bytes, 216, 8);
PIN(LaminaPlugin, update, 224, 8);
PIN(LaminaPlugin, orthogonalization, 232, 8);

static_assert(LAMINA_KIND_OPTIMIZER == 5);
static_assert(LAMINA_OPTION_PAIR == 10);
static_assert(LAMINA_UPDATE_WEIGHTS == 0);
static_assert(LAMINA_UPDATE_DIRECTION == 1);
static_assert(LAMINA_UPDATE_MATRIX == 2);

PIN(LaminaUpdate, size, 0, 4);
PIN(LaminaUpdate, dtype, 4, 4);
PIN(LaminaUpdate, formula, 8, 4);
PIN(LaminaUpdate, decays, 12, 4);
PIN(LaminaUpdate, count, 16, 8);
PIN(LaminaUpdate, step, 24, 8);
PIN(LaminaUpdate, lr, 32, 8);
PIN(LaminaUpdate, momentum, 40, 8);
PIN(LaminaUpdate, gradient_factor, 48, 8);
PIN(LaminaUpdate, weights, 56, 8);
PIN(LaminaUpdate, gradients, 64, 8);
PIN(LaminaUpdate, state, 72, 8);

PIN(LaminaNewtonSchulz, steps, 0, 4);
PIN(LaminaNewtonSchulz, a, 8, 8);
PIN(LaminaNewtonSchulz, b, 16, 8);
PIN(LaminaNewtonSchulz, c, 24, 8);
PIN(LaminaNewtonSchulz, eps, 32, 8);
PIN(LaminaNewtonSchulz, scale, 40, 8);
static_assert(sizeof(LaminaNewtonSchulz) == 48);

// A general layer's host code passes these to kernels that are compiled against the running Lamina's headers.
using View = lamina::View<float>;
PIN(View, data, 0, 8);
PIN(View, trial_stride, 8, 8);
PIN(View, row_stride, 16, 8);
static_assert(sizeof(View) == 24);

using lamina::Noise;
PIN(Noise, seeds, 0, 8);
PIN(Noise, step, 8, 8);
PIN(Noise, step_offset, 16, 4);
PIN(Noise, stream, 20, 4);
PIN(Noise, first_row, 24, 4);
static_assert(sizeof(Noise) == 32);

using CopyColumns = lamina::detail::CopyColumns<float>;
PIN(CopyColumns, from, 0, 24);
PIN(CopyColumns, to, 24, 24);
PIN(CopyColumns, gathers, 48, 1);
PIN(CopyColumns, first, 52, 4);
PIN(CopyColumns, columns, 56, 512);
static_assert(sizeof(CopyColumns) == 568);
// NOLINTEND(bugprone-sizeof-expression)

// It also launches those kernels with blocks of these shapes.
static_assert(lamina::detail::for_each_block == 256);
static_assert(lamina::detail::sum_rows_columns == 8);
static_assert(lamina::detail::sum_rows_lanes == 64);

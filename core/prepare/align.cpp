#include "prepare/align.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/log.h"
#include "base/options.h"
#include "prepare/column_types.h"
#include "prepare/data_kind.h"
#include "prepare/encode.h"
#include "prepare/wild_values.h"
#include "table/column_index.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

using Matches = std::vector<int>;

constexpr std::size_t most_sparse_ranges = 1000;

Matches match_by_name(const Table& raw, const Preprocessing& preprocessing) {
  ColumnIndex index(raw);
  const std::unordered_set<std::string_view> trained(preprocessing.columns.begin(), preprocessing.columns.end());
  Matches matches;
  for (const std::string& name : preprocessing.columns) {
    const std::optional<int> found = index.find(name);
    // Another letter case will do, unless that is the name of another training column.
    const bool suits =
        found && (raw.columns[*found].name == name || (!raw.sparse && !trained.contains(raw.columns[*found].name)));
    matches.push_back(suits ? *found : -1);
  }
  return matches;
}

Matches match_by_position(const Table& raw, const Preprocessing& preprocessing) {
  const std::vector<int>& targets = preprocessing.target_columns;
  const auto all = std::ssize(preprocessing.columns);
  const auto given = std::ssize(raw.columns) - raw.appended_targets;
  if (given != all && given != all - std::ssize(targets)) {
    throw InputError({raw.file}, fmt::format("It has {}, but the training file had {}, or {} without its target. They "
                                             "are matched by position, since {} has no header.",
                                             counted(given, "column"), all, all - std::ssize(targets),
                                             raw.has_header ? "the training file" : "it"));
  }
  if (preprocessing.has_header) notice(raw.file + ": It has no header, so its columns are matched by position.");
  Matches matches;
  for (int i = 0, next = 0; i < all; ++i)
    matches.push_back(given < all && std::ranges::count(targets, i) > 0 ? -1 : next++);
  return matches;
}

Matches match_columns(const Table& raw, const Preprocessing& preprocessing) {
  Matches matches =
      (raw.has_header && preprocessing.has_header ? match_by_name : match_by_position)(raw, preprocessing);
  if (raw.appended_targets == 0) return matches;
  if (raw.appended_targets != std::ssize(preprocessing.target_columns)) {
    throw InputError({raw.file}, fmt::format("Its file of targets has {}, but the model has {}.",
                                             counted(raw.appended_targets, "column"),
                                             counted(std::ssize(preprocessing.target_columns), "target")));
  }
  int next = static_cast<int>(raw.columns.size()) - raw.appended_targets;
  for (const int target : preprocessing.target_columns) matches[target] = next++;
  return matches;
}

bool is_index(std::string_view name) { return !name.empty() && std::ranges::all_of(name, is_digit); }

/// LIBSVM leaves out what is 0, so a file that has nothing to do with the model would pass for rows of zeros.
void require_indexed_model(const Table& raw, const Preprocessing& preprocessing, const std::vector<Feature>& features) {
  const auto is_named = [&](const Feature& feature) { return !is_index(preprocessing.columns[feature.column]); };
  const auto named = std::ranges::find_if(features, is_named);
  if (named == features.end() && (preprocessing.has_header || preprocessing.target_columns == std::vector{0})) return;
  throw InputError({raw.file},
                   fmt::format("This file is LIBSVM, but the model was trained on a table {}. Give it a "
                               "table with the same columns.",
                               named == features.end()
                                   ? "whose first column is not its target"
                                   : "of named columns, such as " + in_quotes(preprocessing.columns[named->column])));
}

/// The name of each column of `raw`, or an empty one where a training column has matched it.
std::vector<std::string> unmatched_names(const Table& raw, const Matches& matches) {
  std::vector<std::string> names = raw.names();
  for (const int match : matches) {
    if (match >= 0) names[match].clear();
  }
  return names;
}

void tell_of_unknown_indices(const Table& raw, const Preprocessing& preprocessing, const Matches& matches) {
  std::vector<std::string> unknown = unmatched_names(raw, matches);
  // A small file has a column for each index below its highest, whether it mentions that or not.
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (unknown[i].empty() || raw.columns[i].nonzeros || raw.columns[i].words) continue;
    bool has_value = false;
    raw.columns[i].for_each(raw.rows, [&](std::int64_t, double value) { has_value |= value != 0; });
    if (!has_value) unknown[i].clear();
  }
  std::erase_if(unknown, [](const std::string& name) { return !is_index(name); });
  if (unknown.empty()) return;
  const bool model_has_0 = std::ranges::count(preprocessing.columns, "0") > 0;
  const bool file_has_0 = std::ranges::count(raw.columns, "0", &Column::name) > 0;
  const std::string fact = fmt::format("{}: The training file has no index {}, so the model ignores {}.", raw.file,
                                       some_of(unknown, 3), unknown.size() > 1 ? "them" : "it");
  if (model_has_0 == file_has_0) return notice(fact);
  warn(fmt::format(
      "{} This file may count from {} where that counted from {}. Then every value goes to the wrong input, "
      "and the predictions are wrong.",
      fact, file_has_0 ? 0 : 1, file_has_0 ? 1 : 0));
}

void require_matches(const Table& raw, const Matches& matches, const std::vector<int>& columns,
                     const Preprocessing& preprocessing, const char* need) {
  std::vector<std::string> absent;
  for (const int column : columns) {
    if (matches[column] < 0) absent.push_back(preprocessing.columns[column]);
  }
  if (absent.empty()) return;
  std::vector<std::string> spare = unmatched_names(raw, matches);
  std::erase(spare, "");
  throw InputError({raw.file}, fmt::format("It has no column {}, {}.{}", some_of(absent, 10), need,
                                           suggestion(absent.front(), spare)));
}

}  // namespace

void keep_as_text(ReadOptions& options, const Preprocessing& preprocessing, int column) {
  options.text_columns.push_back(preprocessing.has_header ? Value(preprocessing.columns[column]) : Value(column));
}

ReadOptions later_options(ReadOptions options, const Preprocessing& preprocessing) {
  options.expects_header = preprocessing.has_header;
  options.known_names = preprocessing.has_header ? preprocessing.columns : std::vector<std::string>();
  options.all_exact = true;
  for (const Feature& key : preprocessing.kind->key_columns()) {
    if (key.type == ColumnType::category) keep_as_text(options, preprocessing, key.column);
  }
  for (const Feature& feature : preprocessing.features) {
    if (feature.type == ColumnType::category) keep_as_text(options, preprocessing, feature.column);
  }
  for (std::size_t i = 0; i < preprocessing.target_columns.size(); ++i) {
    if (preprocessing.task_of(i) == Task::classification)
      keep_as_text(options, preprocessing, preprocessing.target_columns[i]);
  }
  return options;
}

Matches find_columns(const Table& raw, const Preprocessing& preprocessing, const std::vector<Feature>& features,
                     bool labelled) {
  if (raw.sparse) require_indexed_model(raw, preprocessing, features);
  Matches matches = match_columns(raw, preprocessing);
  if (raw.sparse && preprocessing.has_header) tell_of_unknown_indices(raw, preprocessing, matches);
  std::vector<int> inputs(features.size());
  std::ranges::transform(features, inputs.begin(), &Feature::column);
  if (!raw.sparse) require_matches(raw, matches, inputs, preprocessing, "which the model takes as input");
  if (!labelled) return matches;
  require_matches(raw, matches, preprocessing.target_columns, preprocessing, "which holds the target");
  if (const int column = preprocessing.weight_column; column >= 0 && matches[column] < 0) {
    notice(fmt::format("{}: It has no column {}, so every row weighs 1.", raw.file,
                       in_quotes(preprocessing.columns[column])));
  }
  return matches;
}

Table align(const Table& raw, const Preprocessing& preprocessing, std::vector<Feature> features, bool labelled) {
  for (const Feature& key : preprocessing.kind->key_columns()) {
    if (std::ranges::count(features, key.column, &Feature::column) == 0) features.push_back(key);
  }
  const Matches matches = find_columns(raw, preprocessing, features, labelled);
  const CellRules rules(preprocessing.reading);
  Table keyed = raw;
  preprocessing.kind->read_keys(keyed, matches, preprocessing);
  Table table = raw;
  table.columns.assign(matches.size(), {});
  const Column absent{.name = "",
                      .numbers = std::make_shared<const Numbers>(std::vector{0.0}),
                      .stride = 0,
                      .nonzeros = std::make_shared<const Nonzeros>()};
  const Table zeros{raw.file, raw.rows, {absent}};
  parallel_for_ordered(std::ssize(features), [&](std::int64_t i) {
    const int match = matches[features[i].column];
    table.columns[features[i].column] = interpret(match < 0 ? zeros : keyed, std::max(match, 0), features[i].type,
                                                  rules.knowing(features[i].categories));
  });
  if (!labelled) return table;
  for (std::size_t i = 0; i < preprocessing.target_columns.size(); ++i) {
    const int column = preprocessing.target_columns[i];
    const Task task = preprocessing.task_of(i);
    table.columns[column] = task == Task::classification
                                ? interpret_labels(raw, matches[column], rules.knowing(preprocessing.classes_of(i)))
                                : interpret(raw, matches[column], target_type(task), rules);
  }
  if (const int column = preprocessing.weight_column; column >= 0 && matches[column] >= 0) {
    table.columns[column] = interpret(raw, matches[column], ColumnType::number, rules);
  }
  return table;
}

void Novelties::report() const {
  constexpr std::int64_t most_warnings = 30;
  std::int64_t found = 0;
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    if (kinds_[i].rows == 0) continue;
    const std::string text = fmt::format("{} ({} in all).", kinds_[i].description, counted(kinds_[i].rows, "such row"));
    if (i % causes == rare) {
      notice(text);
    } else if (++found <= most_warnings) {
      warn(text);
    }
  }
  if (found > most_warnings)
    warn(fmt::format("There are {} of these kinds.", counted(found - most_warnings, "more warning")));
}

void Novelties::add(const Table& aligned, std::span<const std::int64_t> rows, const Preprocessing& preprocessing) {
  // Among thousands of sparse columns, most have too few values to show their range, so they all share the widest one.
  const bool shares_range = aligned.sparse && preprocessing.features.size() > most_sparse_ranges;
  Feature widest{.low = 0, .high = 0};
  for (const Feature& feature : preprocessing.features) {
    widest.low = std::min(widest.low, feature.low);
    widest.high = std::max(widest.high, feature.high);
  }
  kinds_.resize(causes * preprocessing.features.size());
  parallel_for_ordered(std::ssize(preprocessing.features), [&](std::int64_t i) {
    const Feature& feature = preprocessing.features[i];
    const Column& column = aligned.columns[feature.column];
    if (column.holds_bytes()) return;
    const Feature& range = shares_range ? widest : feature;
    // Most columns of numbers have nothing new, which one quick pass shows.
    bool may_be_novel = column.words || (column.nonzeros && is_far_outside(range, 0));
    if (!may_be_novel) {
      column.for_each_stored(
          aligned.rows, [&](std::int64_t, double x) { may_be_novel |= std::isnan(x) || is_far_outside(range, x); });
    }
    if (!may_be_novel) return;
    const auto count = [&](Kind& kind, const auto& is_novel, const auto& describe) {
      const auto first = std::ranges::find_if(rows, is_novel);
      if (first == rows.end()) return;
      if (kind.rows == 0) kind.description = aligned.place(*first, feature.column) + " " + describe(*first);
      kind.rows += std::count_if(first, rows.end(), is_novel);
    };
    if (!feature.flags_missing && !feature.as_index) {
      count(
          kinds_[causes * i + missing], [&](std::int64_t row) { return is_missing_at(column, row); },
          [](std::int64_t) { return "is empty, which it never was in training, and is imputed"; });
    }
    if (!column.words) {
      count(
          kinds_[causes * i + unknown], [&](std::int64_t row) { return is_far_outside(range, column.number(row)); },
          [&](std::int64_t row) {
            return fmt::format("holds {:g}, far outside the training range of {:g} to {:g}", column.number(row),
                               range.low, range.high);
          });
      return;
    }
    const std::vector<std::int32_t>& codes = column.words->codes;
    const std::vector<std::int32_t> places = places_among(column.words->distinct, feature.categories);
    std::vector<char> is_rare;
    for (const std::string& word : column.words->distinct)
      is_rare.push_back(!feature.rare || std::ranges::binary_search(*feature.rare, rare_mark(word)) ? 1 : 0);
    for (const Cause cause : {unknown, rare}) {
      count(
          kinds_[causes * i + cause],
          [&](std::int64_t row) {
            return codes[row] >= 0 && places[codes[row]] < 0 && (is_rare[codes[row]] != 0) == (cause == rare);
          },
          [&](std::int64_t row) {
            const std::string word = in_quotes(column.words->distinct[codes[row]]);
            if (!feature.rare)
              return "holds the category " + word + ", which is rare or new, and counts as none of the model's";
            return cause == rare ? "holds the rare category " + word + ", which the model does not tell from other such"
                                 : "holds the unseen category " + word + ", which counts as none of the model's";
          });
    }
  });
}

}  // namespace lamina::tables

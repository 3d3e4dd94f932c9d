#include "audio/audio_source.h"

#include <fmt/core.h>
#include <lamina/random.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "audio/frames.h"
#include "audio/pfile_store.h"
#include "base/log.h"
#include "prepare/data_options.h"
#include "table/files/shards.h"
#include "table/text.h"

namespace lamina::audio {
namespace {

using Clips = std::vector<std::int64_t>;

/// The training figures are measured on about this many frames, since the mixes run to millions.
constexpr std::int64_t excerpt_frames = 50'000;
/// The random stream of the split. The mixes use streams 0 and 1.
constexpr unsigned split_stream = 2;

void refuse_table_keys(const DataSettings& data) {
  constexpr std::string_view ours[] = {"train", "validation", "test", "split_seed", "audio", "memory", "chunk_rows"};
  for (const OptionSpec& spec : data_option_specs()) {
    const Value& value = data.section.at(spec.name);
    if (std::ranges::count(ours, spec.name) == 0 && value != spec.default_value)
      throw InputError(value.location, fmt::format("data.{} is for tables, and does not apply to sound.", spec.name));
  }
}

/// Whether the files are sound that is not in Pfiles.
bool names_waves(const Value& files) {
  const Value* clean = files.is_map() ? files.find("clean") : nullptr;
  return clean != nullptr && !is_pfile(tables::shard_paths(*clean).front().text());
}

/// Removes about `count` clips from the end, and at least one if there is one.
Clips take(Clips& clips, double count) {
  const auto first = clips.end() - std::min<std::int64_t>(std::ssize(clips), std::max(1LL, std::llround(count)));
  Clips taken(first, clips.end());
  clips.erase(first, clips.end());
  std::ranges::sort(taken);
  return taken;
}

/// Evenly spread utterances with about `excerpt_frames` frames, from a plan that has `frames` in all.
UtterancePlan excerpt_of(const UtterancePlan& plan, std::int64_t frames) {
  const std::int64_t all = std::ssize(plan), count = std::clamp<std::int64_t>(all * excerpt_frames / frames, 1, all);
  UtterancePlan excerpt;
  for (std::int64_t i = 0; i < count; ++i) excerpt.push_back(plan[i * all / count]);
  return excerpt;
}

struct Split {
  Clips train, validation = {}, test = {};
};

/// All mixes of a clip stay in one part.
Split split_clips(std::int64_t count, const DataSettings& data) {
  Split split{first_clips(count)};
  const Random random{static_cast<Seed>(data.split_seed.value()), 0, split_stream};
  std::ranges::stable_sort(split.train, {}, [&](std::int64_t i) { return random.bits(i, 0)[0]; });
  const auto hold_out = [&](const HeldOut& part) {
    return part.fraction > 0 ? take(split.train, part.fraction * static_cast<double>(count)) : Clips();
  };
  split.test = hold_out(data.test);
  split.validation = hold_out(data.validation);
  if (split.train.empty()) {
    throw InputError(data.train.location,
                     "There are too few clips for this split. Hold out less, or set data.validation to 0.");
  }
  std::ranges::sort(split.train);
  return split;
}

Value columns_of(const AudioSettings& settings, const std::string& source) {
  Value list = Value::list();
  const auto add = [&](const char* name, const char* role, const std::string& detail) {
    list.push_back(
        Value::map({{"name", name}, {"type", "spectrum"}, {"role", role}, {"missing", 0}, {"detail", detail}}));
  };
  add("noisy", "feature", fmt::format("{} frames of {} bins", 2 * settings.context + 1, settings.bins));
  if (settings.noise_frames > 0)
    add("noise estimate", "feature", fmt::format("the mean of the first {} frames", settings.noise_frames));
  add("clean", "target", "from " + source);
  return list;
}

void fill_in_choices(DataSettings& data, AudioSettings& settings, int bins, const DataNeeds& needs) {
  if (!data.split_seed) data.split_seed = needs.seed;
  data.audio = settings.options;
  settings.seed = data.split_seed.value();
  settings.bins = bins;
}

/// The bins' scalers of the model in `train.init_from`. Empty if there is none with the same bins.
std::vector<Target> inherited_bins(const DataNeeds& needs, const AudioSettings& settings) {
  const auto& earlier = needs.inherited;
  if (!earlier || settings_of(*earlier) == nullptr || settings_of(*earlier)->bins != settings.bins) return {};
  notice("The spectra are normalised as they were for the model of train.init_from.");
  return earlier->targets;
}

[[noreturn]] void refuse_folds(const DataSettings& data) {
  throw InputError(data.train.location, "sweep.folds is for tables. Sound is validated on one set of clips.");
}

class AudioSource : public DataSource {
 public:
  AudioSource(DataSettings data, const DataNeeds& needs)
      : data_(std::move(data)), settings_(data_.audio), train_(data_.train, settings_) {
    fill_in_choices(data_, settings_, train_.bins(), needs);
    for (const auto& [part, corpus] : {std::pair{&data_.validation, &validation_}, {&data_.test, &test_}}) {
      if (part->names_files()) require_bins(corpus->emplace(part->files, settings_).bins(), settings_, part->location);
    }
    inherited_bins_ = inherited_bins(needs, settings_);
  }

  Dataset prepare() const override {
    const Split clips = split_clips(train_.size(), data_);
    const UtterancePlan plan = train_.plan(clips.train, true);
    Frames frames(plan, settings_, Frames::Use::training);
    Dataset dataset;
    set_settings(dataset.preprocessing, settings_);
    dataset.preprocessing.targets = inherited_bins_.empty() ? frames.fit() : inherited_bins_;
    const auto scored = [&](const UtterancePlan& some) {
      if (some.empty()) return Part();
      return Frames(some, settings_, Frames::Use::scoring).normalise(dataset.preprocessing.targets);
    };
    const auto held_out = [&](const Corpus* own, const Clips& of_train) {
      return scored(own != nullptr ? own->plan(own->all_clips(), false) : train_.plan(of_train, false));
    };
    dataset.train = std::move(frames).normalise(dataset.preprocessing.targets);
    dataset.train.excerpt = std::make_shared<const Part>(scored(excerpt_of(plan, dataset.train.count())));
    dataset.validation = held_out(validation_ ? &*validation_ : nullptr, clips.validation);
    dataset.test = held_out(test_ ? &*test_ : nullptr, clips.test);
    dataset.shape = dataset.preprocessing.shape();
    dataset.config = to_value(data_);
    dataset.columns = columns_of(settings_, train_.describe());
    dataset.fingerprint = train_.fingerprint();
    for (const auto* corpus : {&validation_, &test_})
      dataset.fingerprint += *corpus ? " " + (*corpus)->fingerprint() : "";
    return dataset;
  }

  Dataset prepare_fold(int /*fold*/, int /*folds*/) const override { refuse_folds(data_); }

 private:
  DataSettings data_;
  AudioSettings settings_;
  Corpus train_;
  std::optional<Corpus> validation_, test_;
  std::vector<Target> inherited_bins_;
};

class StreamedPfiles : public DataSource {
 public:
  StreamedPfiles(DataSettings data, const DataNeeds& needs, tables::Streaming streaming)
      : data_(std::move(data)),
        settings_(data_.audio),
        streaming_(std::move(streaming)),
        train_(std::make_shared<const StoredCorpus>(data_.train)) {
    fill_in_choices(data_, settings_, train_->bins(), needs);
    inherited_bins_ = inherited_bins(needs, settings_);
  }

  Dataset prepare() const override {
    const Split clips = split_clips(train_->size(), data_);
    Dataset dataset;
    DataSettings chosen = data_;
    set_settings(dataset.preprocessing, settings_);
    dataset.preprocessing.targets = inherited_bins_.empty() ? train_->fit(clips.train) : inherited_bins_;
    const auto part_of = [&](const Value& files, const Clips& of_train) {
      const bool has_own = !files.is_null();
      if (!has_own && of_train.empty()) return Part();
      const auto corpus = has_own ? std::make_shared<const StoredCorpus>(files) : train_;
      require_bins(corpus->bins(), settings_, files.location);
      dataset.fingerprint += corpus->fingerprint() + " ";
      const auto store =
          std::make_shared<PfileStore>(corpus, has_own ? first_clips(corpus->size()) : of_train, dataset.preprocessing);
      if (&of_train == &clips.train) streaming_.choose_chunk_rows(chosen, store->form);
      return tables::streamed_part(store, store->count(), store->excerpt(), chosen);
    };
    dataset.train = part_of({}, clips.train);
    dataset.validation = part_of(data_.validation.files, clips.validation);
    dataset.test = part_of(data_.test.files, clips.test);
    dataset.config = to_value(chosen);
    dataset.shape = dataset.preprocessing.shape();
    dataset.columns = columns_of(settings_, tables::counted(train_->size(), "sentence"));
    return dataset;
  }

  Dataset prepare_fold(int /*fold*/, int /*folds*/) const override { refuse_folds(data_); }

 private:
  DataSettings data_;
  AudioSettings settings_;
  tables::Streaming streaming_;
  std::shared_ptr<const StoredCorpus> train_;
  std::vector<Target> inherited_bins_;
};

}  // namespace

bool is_audio(const DataSettings& data) {
  const auto names = [&](const char* key) { return data.train.is_map() && data.train.find(key) != nullptr; };
  return !data.audio.is_null() || names("clean") || names("noisy") || names("noise");
}

void check_budget(const DataSettings& data) {
  if (!data.reading.memory && data.chunk_rows.value_or(0) == 0) return;
  if (std::ranges::none_of(data.files(), names_waves, &Value::Entry::value)) return;
  throw InputError(data.location_of(data.reading.memory ? "memory" : "chunk_rows"),
                   "Sound files are analysed and mixed in memory, so they cannot be streamed or kept to a budget. "
                   "Pfiles can.");
}

tables::Footprint footprint_of(const Value& files) {
  tables::Footprint sum;
  if (!files.is_map() || names_waves(files)) return sum;
  for (const char* key : {"noisy", "clean"}) {
    const Value* named = files.find(key);
    if (named == nullptr) continue;
    for (const Value& path : tables::shard_paths(*named)) {
      std::error_code unknown;
      const auto bytes = static_cast<double>(std::filesystem::file_size(path.text(), unknown));
      if (!unknown) sum.add({tables::usual_growth * bytes, bytes, 0, tables::names_shards(*named)});
    }
  }
  return sum;
}

std::unique_ptr<DataSource> read_audio(DataSettings data, const DataNeeds& needs,
                                       const std::optional<tables::Streaming>& streaming) {
  refuse_table_keys(data);
  if (needs.target.implies_classes || needs.target.raw_targets) {
    throw InputError(data.train.location,
                     "The targets of sound are normalised spectra, so the model needs a loss of values such as MSE.");
  }
  if (streaming) return std::make_unique<StreamedPfiles>(std::move(data), needs, *streaming);
  return std::make_unique<AudioSource>(std::move(data), needs);
}

void require_bins(int bins, const AudioSettings& settings, const Location& source) {
  if (bins == settings.bins) return;
  throw InputError(source, fmt::format("Its frames have {} bins, but the model's have {}.", bins, settings.bins));
}

}  // namespace lamina::audio

#include "data/audio/audio_source.h"

#include <fmt/core.h>
#include <lamina/random.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/log.h"
#include "data/audio/frames.h"
#include "data/data_options.h"
#include "data/split.h"

namespace lamina::audio {
namespace {

using Clips = std::vector<std::int64_t>;

/// The training figures are measured on about this many frames, since the mixes run to millions.
constexpr std::int64_t excerpt_frames = 50'000;
/// Those of the mixes are 0 and 1.
constexpr unsigned split_stream = 2;

void refuse_table_keys(const Value& data) {
  constexpr std::string_view ours[] = {"train", "validation", "test", "split_seed", "audio"};
  for (const OptionSpec& spec : data_option_specs()) {
    const Value& value = data.at(spec.name);
    if (std::ranges::count(ours, spec.name) == 0 && value != spec.default_value)
      throw InputError(value.location, fmt::format("data.{} is for tables, and does not apply to sound.", spec.name));
  }
}

/// Removes about `count` clips from the end, and at least one if there is one.
Clips take(Clips& clips, double count) {
  const auto first = clips.end() - std::min<std::int64_t>(std::ssize(clips), std::max(1LL, std::llround(count)));
  Clips taken(first, clips.end());
  clips.erase(first, clips.end());
  std::ranges::sort(taken);
  return taken;
}

/// Evenly spread utterances.
UtterancePlan excerpt_of(const UtterancePlan& plan, std::int64_t frames) {
  const std::int64_t all = std::ssize(plan), count = std::clamp<std::int64_t>(all * excerpt_frames / frames, 1, all);
  UtterancePlan excerpt;
  for (std::int64_t i = 0; i < count; ++i) excerpt.push_back(plan[i * all / count]);
  return excerpt;
}

class AudioSource : public DataSource {
 public:
  AudioSource(Value data, const DataNeeds& needs)
      : data_(std::move(data)), settings_(data_.at("audio")), train_(data_.at("train"), settings_) {
    if (data_.at("split_seed").is_null()) data_.set("split_seed", needs.seed);
    data_.set("audio", settings_.options);
    settings_.seed = data_.at("split_seed").integer();
    settings_.bins = train_.bins();
    for (const auto& [key, corpus] : {std::pair{"validation", &validation_}, {"test", &test_}}) {
      const Value& files = data_.at(key);
      if (tables::names_files(files)) require_bins(corpus->emplace(files, settings_).bins(), settings_, files.location);
    }
    if (const auto& earlier = needs.inherited; earlier && earlier->audio && earlier->audio->bins == settings_.bins) {
      inherited_bins_ = earlier->targets;
      notice("The spectra are normalised as they were for the model of train.init_from.");
    }
  }

  Dataset prepare() const override { return make(); }

  Dataset prepare_fold(int /*fold*/, int /*folds*/) const override {
    throw InputError(data_.at("train").location, "sweep.folds is for tables. Sound is validated on one set of clips.");
  }

 private:
  struct Split {
    Clips train, validation = {}, test = {};
  };

  /// All mixes of a clip stay in one part.
  Split split() const {
    Split split{train_.all_clips()};
    const Random random{static_cast<Seed>(settings_.seed), 0, split_stream};
    std::ranges::stable_sort(split.train, {}, [&](std::int64_t i) { return random.bits(i, 0)[0]; });
    const auto hold_out = [&](const Value& share) {
      const bool takes = share.is_number() && share.number() > 0;
      return takes ? take(split.train, share.number() * static_cast<double>(train_.size())) : Clips();
    };
    split.test = hold_out(data_.at("test"));
    split.validation = hold_out(data_.at("validation"));
    if (split.train.empty()) {
      throw InputError(data_.at("train").location,
                       "There are too few clips for this split. Hold out less, or set data.validation to 0.");
    }
    std::ranges::sort(split.train);
    return split;
  }

  Dataset make() const {
    const Split clips = split();
    const UtterancePlan plan = train_.plan(clips.train, true);
    Frames frames(plan, settings_, Frames::Use::training);
    Dataset dataset;
    dataset.preprocessing.audio = settings_;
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
    dataset.config = data_;
    dataset.columns = columns();
    dataset.fingerprint = train_.fingerprint();
    for (const auto* corpus : {&validation_, &test_})
      dataset.fingerprint += *corpus ? " " + (*corpus)->fingerprint() : "";
    return dataset;
  }

  Value columns() const {
    Value list = Value::list();
    const auto add = [&](const char* name, const char* role, const std::string& detail) {
      list.push_back(
          Value::map({{"name", name}, {"type", "spectrum"}, {"role", role}, {"missing", 0}, {"detail", detail}}));
    };
    add("noisy", "feature", fmt::format("{} frames of {} bins", 2 * settings_.context + 1, settings_.bins));
    if (settings_.noise_frames > 0)
      add("noise estimate", "feature", fmt::format("the mean of the first {} frames", settings_.noise_frames));
    add("clean", "target", "from " + train_.describe());
    return list;
  }

  Value data_;
  AudioSettings settings_;
  Corpus train_;
  std::optional<Corpus> validation_, test_;
  std::vector<Target> inherited_bins_;
};

}  // namespace

bool is_audio(const Value& data) {
  const auto names = [&](const char* key) {
    return data.at("train").is_map() && data.at("train").find(key) != nullptr;
  };
  return !data.at("audio").is_null() || names("clean") || names("noisy") || names("noise");
}

std::unique_ptr<DataSource> read_audio(Value data, const DataNeeds& needs) {
  refuse_table_keys(data);
  tables::check_held_out(data);
  if (needs.implies_classes || needs.raw_targets) {
    throw InputError(data.at("train").location,
                     "The targets of sound are normalised spectra, so the model needs a loss of values such as MSE.");
  }
  return std::make_unique<AudioSource>(std::move(data), needs);
}

void require_bins(int bins, const AudioSettings& settings, const Location& source) {
  if (bins == settings.bins) return;
  throw InputError(source, fmt::format("Its frames have {} bins, but the model's have {}.", bins, settings.bins));
}

}  // namespace lamina::audio

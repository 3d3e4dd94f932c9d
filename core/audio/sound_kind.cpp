#include "audio/sound_kind.h"

#include "audio/quality.h"
#include "prepare/data_kind.h"

namespace lamina::audio {
namespace {

/// Compares spectra over all bins at once.
class SpectrumScorer : public Scorer {
 public:
  explicit SpectrumScorer(const Preprocessing& preprocessing) : preprocessing_(preprocessing) {}

  void add(std::span<const double> decoded, const Part& part) override {
    errors_.add(part.truth, predicted_spectra(decoded, part, preprocessing_));
  }

  void add_baseline(const Part& part) override { errors_.add(part.truth, noisy_spectra(part, preprocessing_)); }

  Value metrics() const override {
    return Value::map({{"rmse", errors_.rmse()}, {"lsd", {}}, {"segmental_snr", {}}, {"by_snr", Value::list()}});
  }

 private:
  const Preprocessing& preprocessing_;
  RegressionMetrics errors_;
};

class SoundKind : public DataKind {
 public:
  explicit SoundKind(AudioSettings settings) : settings_(std::move(settings)) {}

  const AudioSettings& settings() const { return settings_; }

  Value stored(Value of_table) const override {
    return Value::map({{"source", "audio"}, {"audio", to_value(settings_)}, {"targets", of_table.at("targets")}});
  }

  std::vector<InputColumn> inputs(std::vector<InputColumn> /*of_row*/,
                                  const Preprocessing& /*preprocessing*/) const override {
    return std::vector<InputColumn>(settings_.input_width());
  }

  const char* needs_all_rows() const override { return "A sample of sound is made from many frames."; }

  bool has_scaled_outputs() const override { return !predicts_gain(settings_); }

  std::span<const MetricSpec> metric_specs(Task /*task*/) const override {
    static const std::vector<MetricSpec> specs = {{"rmse", false}, {"lsd", false}, {"segmental_snr", true}};
    return specs;
  }

  std::unique_ptr<Scorer> scorer(const Preprocessing& preprocessing, std::span<const std::string> /*per_target*/,
                                 bool /*is_bounded*/) const override {
    return std::make_unique<SpectrumScorer>(preprocessing);
  }

  void add_metrics(Value& metrics, std::span<const double> decoded, const Part& part,
                   const Preprocessing& preprocessing) const override {
    add_quality(metrics, predicted_spectra(decoded, part, preprocessing), part, settings_);
  }

  void add_baselines(Value& metrics, const Part& part, const Preprocessing& /*preprocessing*/) const override {
    add_quality(metrics, {}, part, settings_);
  }

 private:
  AudioSettings settings_;
};

}  // namespace

Preprocessing sound_preprocessing_from_value(const Value& stored) {
  Preprocessing result;
  result.targets = targets_from_value(stored);
  set_settings(result, audio_settings_from_value(stored.at("audio")));
  require_valid(std::ssize(result.targets) == settings_of(result)->bins, stored, "the list of bins");
  return result;
}

const AudioSettings* settings_of(const Preprocessing& preprocessing) {
  const auto* kind = dynamic_cast<const SoundKind*>(preprocessing.kind.get());
  return kind != nullptr ? &kind->settings() : nullptr;
}

const AudioPart* details_of(const Part& part) { return dynamic_cast<const AudioPart*>(part.details.get()); }

void set_settings(Preprocessing& preprocessing, AudioSettings settings) {
  preprocessing.kind = std::make_shared<const SoundKind>(std::move(settings));
}

}  // namespace lamina::audio

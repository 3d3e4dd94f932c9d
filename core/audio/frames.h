#pragma once

#include <vector>

#include "audio/corpus.h"
#include "audio/sound_kind.h"

namespace lamina {

/// What a Part of sound holds besides its samples, which are its utterances' frames in order.
struct AudioPart : PartDetails {
  /// Only a Part for scoring has them, and only as waves.
  std::vector<audio::Utterance> utterances;
  /// Each utterance's first sample, and last the count of all.
  std::vector<std::int64_t> first_samples;
};

namespace audio {

/// Scales whole frames in place.
class BinScaler {
 public:
  explicit BinScaler(const std::vector<Target>& bins);
  void apply(std::span<float> frames) const;

 private:
  std::vector<float> offsets_, factors_;
};

/// Adds each bin's values to the first `bins` of `sums`, and their squares to the next.
void add_to_sums(const Spectra& noisy, std::int64_t bins, double* sums);
/// For each bin, a scaler from any number of such sums, which are over `frames` frames in all.
std::vector<Target> fit_bins(std::span<const double> sums, std::int64_t bins, std::int64_t frames);

/// The frames of digital silence at the start. Samples of 0 put all bins at the floor, and any other constant, such as
/// the silence of A-law, gives one frame again and again.
std::int64_t silent_frames(const Spectra& spectra, std::int64_t bins);
/// So many frames after a silence still have some of its samples.
std::int64_t overlapping_frames(const AudioSettings& settings);
/// Adds to `noise` the mean of an utterance's first frames, after any digital silence.
void estimate_noise(const Spectra& noisy, const AudioSettings& settings, float* noise);
/// Replaces clean log powers by the gains, of at most 1, that take the noisy magnitudes to the clean ones.
void turn_into_gains(std::span<float> clean, const float* noisy);

/// The spectra of many utterances, laid out so that a sample's context is one run of numbers.
class Frames {
 public:
  enum class Use {
    training,
    /// The Part also gets its truth and its waves.
    scoring,
    /// There is no clean sound.
    enhancing,
  };

  /// `settings` must outlive it.
  Frames(const UtterancePlan& plan, const AudioSettings& settings, Use use);

  /// For each bin, a scaler from the noisy frames' mean and deviation.
  std::vector<Target> fit() const;

  Part normalise(const std::vector<Target>& bins) &&;

 private:
  void add(std::int64_t index, Utterance utterance);
  void turn_clean_into_gains();
  std::int64_t first_sample(std::int64_t index) const { return part_.first_samples[index]; }
  /// Each utterance has `context` copies of its first and last frame around it.
  std::int64_t first_padded_frame(std::int64_t index) const {
    return first_sample(index) + 2 * index * settings_.context;
  }

  const AudioSettings& settings_;
  Use use_;
  std::int64_t bins_, count_;
  AudioPart part_;
  Spectra noisy_, noise_, clean_;
  /// [utterance][sum, sum of squares][bin], of the noisy frames.
  std::vector<double> sums_;
};

/// Whether the targets are gains, which are not normalised, in place of spectra.
bool predicts_gain(const AudioSettings& settings);

/// [sample][bin]: the clean spectra that a model's decoded outputs for a Part stand for.
std::vector<double> predicted_spectra(std::span<const double> decoded, const Part& part,
                                      const Preprocessing& preprocessing);

/// [sample][bin]: the spectra that a Part's samples were made from.
std::vector<double> noisy_spectra(const Part& part, const Preprocessing& preprocessing);

}  // namespace audio
}  // namespace lamina

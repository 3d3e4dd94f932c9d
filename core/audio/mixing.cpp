#include "audio/mixing.h"

#include <fmt/core.h>
#include <lamina/random.h>

#include <algorithm>
#include <cmath>

namespace lamina::audio {
namespace {

/// The mean square of one step of 16-bit sound.
constexpr double least_noise = 1e-9;

/// The random choices of one mix, one after another.
class Draws {
 public:
  Draws(const MixId& id, std::int64_t seed)
      : random_{static_cast<Seed>(seed), id.clip, id.for_training ? 0U : 1U}, id_(id) {}

  std::size_t below(std::size_t count) { return static_cast<std::size_t>(next() * static_cast<double>(count)); }
  /// From -`most` to `most` in training, and otherwise 0.
  double variation(double most) { return id_.for_training ? most * (2 * next() - 1) : 0; }

 private:
  double next() { return random_.bits(id_.mix, count_++)[0] * 0x1p-32; }

  Random random_;
  MixId id_;
  unsigned count_ = 0;
};

/// How a recording is changed, to stand for another voice or place.
struct Variation {
  double speed;
  double tilt;

  Variation(Draws& draws, const AudioSettings& settings)
      : speed(1 + draws.variation(settings.vary_speed)), tilt(draws.variation(settings.vary_tilt)) {}

  Wave apply(const Wave& wave, std::size_t length) const {
    Wave result = resample(wave, 1 / speed, length, Resampling::cubic);
    for (std::size_t i = length; i-- > 1;) result[i] += static_cast<float>(tilt) * result[i - 1];
    return result;
  }
};

Wave looped(const Wave& wave, std::size_t start, std::size_t length) {
  Wave result;
  for (start %= wave.size(); result.size() < length; start = 0) {
    const auto part = std::span(wave).subspan(start, std::min(wave.size() - start, length - result.size()));
    result.insert(result.end(), part.begin(), part.end());
  }
  return result;
}

/// A random stretch, or where that is silent after `lead_in`, the one with the loudest sample there.
Wave noise_stretch(const Wave& noise, std::size_t length, std::size_t lead_in, Draws& draws,
                   const Variation& variation) {
  const auto needed = static_cast<std::size_t>(std::ceil(static_cast<double>(length) * variation.speed));
  Wave stretch = variation.apply(looped(noise, draws.below(noise.size()), needed), length);
  if (mean_square(std::span(stretch).subspan(lead_in)) > least_noise) return stretch;
  const std::size_t peak = std::ranges::max_element(noise, {}, [](float x) { return std::abs(x); }) - noise.begin();
  return looped(noise, peak + noise.size() - lead_in % noise.size(), length);
}

}  // namespace

PlannedUtterance plan_mix(const Clip& speech, const std::vector<std::vector<Clip>>& noises, MixId id,
                          const AudioSettings& settings) {
  Draws first_draws(id, settings.seed);
  const Variation voice(first_draws, settings);
  const auto lead_in = static_cast<std::size_t>(std::llround(settings.lead_in * settings.rate));
  const auto length = static_cast<std::size_t>(std::ceil(static_cast<double>(speech.wave.size()) / voice.speed));
  const auto make = [=, &speech, &noises, &settings] {
    Draws draws = first_draws;
    // A held-out clip meets the same kind of noise at every ratio, so that the ratios can be compared.
    const std::vector<Clip>& kind = noises[id.for_training ? draws.below(noises.size()) : id.clip % noises.size()];
    const Clip& noise = kind[draws.below(kind.size())];
    const double snr = settings.snrs[id.for_training ? draws.below(settings.snrs.size()) : id.mix];
    const Variation place(draws, settings);
    Utterance mix{fmt::format("{}_{}dB", speech.name, snr),
                  noise_stretch(noise.wave, lead_in + length, lead_in, draws, place), voice.apply(speech.wave, length),
                  static_cast<std::int64_t>(lead_in), snr};
    const double noise_gain =
        std::sqrt(mean_square(mix.clean) / mean_square(std::span(mix.noisy).subspan(lead_in)) / power_ratio(snr));
    const double level = std::sqrt(power_ratio(draws.variation(settings.vary_level)));
    mix.clean.insert(mix.clean.begin(), lead_in, 0);
    for (std::size_t i = 0; i < mix.clean.size(); ++i) {
      mix.noisy[i] = static_cast<float>(level * (mix.clean[i] + noise_gain * mix.noisy[i]));
      mix.clean[i] *= static_cast<float>(level);
    }
    return mix;
  };
  return {frame_count(static_cast<std::int64_t>(lead_in + length), settings), make};
}

}  // namespace lamina::audio

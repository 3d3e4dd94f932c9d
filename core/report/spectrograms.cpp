#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "audio/frames.h"
#include "audio/sound_kind.h"
#include "report/image.h"
#include "report/report.h"
#include "report/tables.h"

namespace lamina {
namespace {

constexpr std::size_t most_examples = 3;
constexpr std::int64_t most_frames = 250;
constexpr double range_db = 70;

/// Time runs to the right and frequency upwards. `top` is the brightest ln power.
Html spectrogram(std::span<const double> spectra, int bins, double top, const std::string& caption) {
  const int frames = static_cast<int>(spectra.size()) / bins;
  std::vector<std::uint8_t> levels;
  for (int bin = bins - 1; bin >= 0; --bin) {
    for (int frame = 0; frame < frames; ++frame) {
      const double under_db = (top - spectra[frame * bins + bin]) * 10 / std::numbers::ln10;
      levels.push_back(static_cast<std::uint8_t>(std::lround(255 * std::clamp(1 - under_db / range_db, 0.0, 1.0))));
    }
  }
  return heat_map(levels, frames, caption);
}

/// Long utterances, from the lowest signal-to-noise ratio to the highest.
std::vector<std::size_t> choose_examples(const AudioPart& sound) {
  const auto frames = [&](std::size_t i) {
    return std::min(most_frames, sound.first_samples[i + 1] - sound.first_samples[i]);
  };
  std::vector<std::size_t> all(sound.utterances.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = i;
  std::ranges::stable_sort(all, std::greater(), frames);
  all.resize(std::min(all.size(), std::max(most_examples, all.size() / 4)));
  std::ranges::stable_sort(all, {}, [&](std::size_t i) { return sound.utterances[i].snr; });
  const std::size_t count = std::min(most_examples, all.size());
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < count; ++i) chosen.push_back(all[(2 * i + 1) * all.size() / (2 * count)]);
  return chosen;
}

}  // namespace

Html spectrograms_section(const Results& results, const Dataset& data) {
  const std::string name = headline_part(results.summary);
  const Part& part = part_named(data, name).scored();
  const int bins = audio::settings_of(data.preprocessing)->bins;
  const std::vector<double> noisy = audio::noisy_spectra(part, data.preprocessing);
  const std::vector<double> enhanced = audio::predicted_spectra(results.outputs, part, data.preprocessing);
  const TextTable by_snr = snr_table(results.summary.at(name), results.summary.at("baseline").at(name));
  Html content = by_snr.empty() ? Html() : table(by_snr);
  for (const std::size_t i : choose_examples(*audio::details_of(part))) {
    const std::int64_t first = audio::details_of(part)->first_samples[i];
    const std::int64_t frames = std::min(most_frames, audio::details_of(part)->first_samples[i + 1] - first);
    const auto shown = [&](const std::vector<double>& spectra) {
      return std::span(spectra).subspan(first * bins, frames * bins);
    };
    const double top = std::ranges::max(shown(noisy));
    content += side_by_side(
        spectrogram(shown(noisy), bins, top, "noisy: " + audio::details_of(part)->utterances[i].name) +
        spectrogram(shown(enhanced), bins, top, "enhanced") + spectrogram(shown(part.truth), bins, top, "clean"));
  }
  content +=
      note(fmt::format("Time runs to the right, for up to {} frames, and frequency upwards. The colours span {} dB.",
                       most_frames, range_db));
  return section(fmt::format("Enhancement of the {} clips", name), content);
}

}  // namespace lamina

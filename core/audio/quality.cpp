#include "audio/quality.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "base/parallel.h"

namespace lamina::audio {
namespace {

constexpr double distance_floor_db = 40;
constexpr double least_frame_snr = -10, most_frame_snr = 35;

struct Quality {
  double distance = 0;
  double segmental_snr = 0;
  std::int64_t utterances = 0;

  void operator+=(const Quality& other) {
    distance += other.distance;
    segmental_snr += other.segmental_snr;
    utterances += other.utterances;
  }

  void store(Value& metrics) const {
    const auto mean = [&](double sum) {
      return utterances > 0 ? Value(sum / static_cast<double>(utterances)) : Value();
    };
    metrics.set("lsd", mean(distance));
    metrics.set("segmental_snr", mean(segmental_snr));
  }
};

double log_spectral_distance(std::span<const float> clean, std::span<const float> other,
                             const AudioSettings& settings) {
  Stft stft(settings);
  const double floor = mean_square(clean) / power_ratio(distance_floor_db);
  const Spectra ours = stft.analyse(clean, floor);
  Spectra differences = stft.analyse(other, floor);
  std::ranges::transform(differences, ours, differences.begin(), std::minus());
  const std::int64_t frames = std::ssize(ours) / settings.bins;
  double sum = 0;
  for (std::int64_t frame = 0; frame < frames; ++frame)
    sum += std::sqrt(mean_square(std::span(differences).subspan(frame * settings.bins, settings.bins)));
  return 10 / std::numbers::ln10 * sum / static_cast<double>(frames);
}

double segmental_snr(std::span<const float> clean, std::span<const float> other, const AudioSettings& settings) {
  Wave error(clean.size());
  std::ranges::transform(other, clean, error.begin(), std::minus());
  const std::size_t length = std::min<std::size_t>(settings.frame, clean.size());
  double sum = 0, frames = 0;
  for (std::size_t start = 0; start + length <= clean.size(); start += settings.hop, ++frames) {
    const double signal = mean_square(clean.subspan(start, length));
    const double noise = mean_square(std::span(error).subspan(start, length));
    sum += noise == 0 ? most_frame_snr : std::clamp(10 * std::log10(signal / noise), least_frame_snr, most_frame_snr);
  }
  return sum / frames;
}

template <class Values> double variance(const Values& values) {
  double sum = 0, squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<double>(values.size());
  return squares / count - sum * sum / (count * count);
}

}  // namespace

Wave enhanced_wave(const Part& part, std::size_t utterance, std::span<const double> spectra,
                   const AudioSettings& settings) {
  const std::int64_t first = details_of(part)->first_samples[utterance],
                     end = details_of(part)->first_samples[utterance + 1];
  return Stft(settings).resynthesise(details_of(part)->utterances[utterance].noisy,
                                     spectra.subspan(first * settings.bins, (end - first) * settings.bins));
}

void add_quality(Value& metrics, std::span<const double> spectra, const Part& part, const AudioSettings& settings) {
  const std::vector<Utterance>& utterances = details_of(part)->utterances;
  std::vector<Quality> each(utterances.size());
  parallel_for(std::ssize(each), [&](std::int64_t i) {
    const Utterance& utterance = utterances[i];
    if (utterance.clean.empty()) return;
    const Wave wave = spectra.empty() ? utterance.noisy : enhanced_wave(part, i, spectra, settings);
    const auto clean = std::span(utterance.clean).subspan(utterance.lead_in);
    const auto other = std::span(wave).subspan(utterance.lead_in);
    each[i] = {log_spectral_distance(clean, other, settings), segmental_snr(clean, other, settings), 1};
  });
  Quality all;
  std::map<double, Quality> by_snr;
  for (std::size_t i = 0; i < each.size(); ++i) {
    all += each[i];
    if (each[i].utterances > 0) by_snr[utterances[i].snr] += each[i];
  }
  all.store(metrics);
  Value& list = metrics.set("by_snr", Value::list());
  for (const auto& [snr, quality] : by_snr) {
    list.push_back(Value::map({{"snr", snr}, {"utterances", quality.utterances}}));
    quality.store(list.items().back());
  }
}

double equalizer_of(std::span<const double> outputs, const Part& part) {
  const double ratio = variance(std::get<std::vector<float>>(*part.samples->targets.numbers)) / variance(outputs);
  return std::isfinite(ratio) && ratio > 0 ? std::sqrt(ratio) : 1;
}

}  // namespace lamina::audio

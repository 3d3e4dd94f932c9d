#include "audio/frames.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "table/table.h"

namespace lamina::audio {
namespace {

constexpr std::int64_t frames_in_task = 4096;
/// A predicted gain counts as at least this, which is -100 dB, so that its logarithm is finite.
constexpr double least_gain = 1e-5;

std::shared_ptr<const Numbers> scaled(Spectra spectra, const std::vector<Target>& bins) {
  const BinScaler scaler(bins);
  const std::size_t size = frames_in_task * bins.size();
  parallel_for(static_cast<std::int64_t>((spectra.size() + size - 1) / size), [&](std::int64_t task) {
    scaler.apply(std::span(spectra).subspan(task * size, std::min(size, spectra.size() - task * size)));
  });
  return std::make_shared<const Numbers>(std::move(spectra));
}

}  // namespace

BinScaler::BinScaler(const std::vector<Target>& bins) {
  for (const Target& bin : bins) {
    offsets_.push_back(static_cast<float>(bin.scaler.offset));
    factors_.push_back(static_cast<float>(1 / bin.scaler.divisor));
  }
}

void BinScaler::apply(std::span<float> frames) const {
  for (float* values = frames.data(); values != frames.data() + frames.size(); values += offsets_.size()) {
    for (std::size_t i = 0; i < offsets_.size(); ++i) values[i] = (values[i] - offsets_[i]) * factors_[i];
  }
}

void add_to_sums(const Spectra& noisy, std::int64_t bins, double* sums) {
  for (auto frame = noisy.begin(); frame != noisy.end(); frame += bins) {
    for (std::int64_t i = 0; i < bins; ++i) {
      sums[i] += frame[i];
      sums[bins + i] += static_cast<double>(frame[i]) * frame[i];
    }
  }
}

std::vector<Target> fit_bins(std::span<const double> sums, std::int64_t bins, std::int64_t frames) {
  std::vector<double> means(2 * bins);
  for (std::size_t i = 0; i < sums.size(); ++i) means[i % means.size()] += sums[i] / static_cast<double>(frames);
  std::vector<Target> targets;
  for (std::int64_t i = 0; i < bins; ++i) {
    const double variance = means[bins + i] - means[i] * means[i];
    const bool varies = variance > 1e-12 * means[bins + i];
    targets.push_back({"bin" + std::to_string(i), {means[i], varies ? std::sqrt(variance) : 1}, means[i]});
  }
  return targets;
}

std::int64_t silent_frames(const Spectra& spectra, std::int64_t bins) {
  const std::int64_t all = std::ssize(spectra) / bins;
  const auto at = [&](std::int64_t frame) { return std::span(spectra).subspan(frame * bins, bins); };
  const bool holds_level = all > 1 && std::ranges::equal(at(0), at(1));
  const auto is_silent = [&](std::span<const float> frame) {
    return std::ranges::adjacent_find(frame, std::not_equal_to()) == frame.end() ||
           (holds_level && std::ranges::equal(frame, at(0)));
  };
  std::int64_t count = 0;
  while (count < all && is_silent(at(count))) ++count;
  return count;
}

std::int64_t overlapping_frames(const AudioSettings& settings) { return (settings.frame - 1) / settings.hop + 1; }

void estimate_noise(const Spectra& noisy, const AudioSettings& settings, float* noise) {
  const std::int64_t bins = settings.bins, all = std::ssize(noisy) / bins;
  const std::int64_t frames = std::min<std::int64_t>(settings.noise_frames, all), silent = silent_frames(noisy, bins);
  const std::int64_t first =
      silent == 0 || silent == all ? 0 : std::min(silent + overlapping_frames(settings), all - frames);
  for (std::int64_t frame = first; frame < first + frames; ++frame) {
    for (std::int64_t i = 0; i < bins; ++i) noise[i] += noisy[frame * bins + i] / static_cast<float>(frames);
  }
}

void turn_into_gains(std::span<float> clean, const float* noisy) {
  for (float& value : clean) value = std::exp(std::min(value - *noisy++, 0.0F) / 2);
}

Frames::Frames(const UtterancePlan& plan, const AudioSettings& settings, Use use)
    : settings_(settings), use_(use), bins_(settings.bins), count_(std::ssize(plan)) {
  part_.first_samples = {0};
  for (const PlannedUtterance& utterance : plan)
    part_.first_samples.push_back(part_.first_samples.back() + utterance.frames);
  tables::check_size("The sound, as spectra", static_cast<double>(first_padded_frame(count_)),
                     2 * static_cast<double>(bins_), sizeof(float));
  // Clearing gigabytes takes long enough to be worth two threads.
  parallel_for(2, [&](std::int64_t task) {
    if (task == 0) noisy_.resize(first_padded_frame(count_) * bins_);
    if (task == 1 && use != Use::enhancing) clean_.resize(first_sample(count_) * bins_);
  });
  noise_.resize(count_ * bins_);
  sums_.resize(2 * count_ * bins_);
  if (use == Use::scoring) part_.utterances.resize(count_);
  parallel_for(count_, [&](std::int64_t i) { add(i, plan[i].make()); });
}

void Frames::add(std::int64_t index, Utterance utterance) {
  Spectra noisy = std::move(utterance.noisy_spectra), clean = std::move(utterance.clean_spectra);
  if (noisy.empty()) {
    Stft stft(settings_);
    noisy = stft.analyse(utterance.noisy);
    const double level = mean_square(std::span(utterance.clean).subspan(utterance.lead_in));
    if (use_ != Use::enhancing) clean = stft.analyse(utterance.clean, level / power_ratio(settings_.floor_db));
  }
  float* next = noisy_.data() + first_padded_frame(index) * bins_;
  for (int i = 0; i < settings_.context; ++i) next = std::copy_n(noisy.begin(), bins_, next);
  next = std::ranges::copy(noisy, next).out;
  for (int i = 0; i < settings_.context; ++i) next = std::copy_n(noisy.end() - bins_, bins_, next);
  if (use_ != Use::enhancing) std::ranges::copy(clean, clean_.begin() + first_sample(index) * bins_);
  estimate_noise(noisy, settings_, &noise_[index * bins_]);
  add_to_sums(noisy, bins_, &sums_[2 * index * bins_]);
  if (use_ == Use::scoring) part_.utterances[index] = std::move(utterance);
}

std::vector<Target> Frames::fit() const { return fit_bins(sums_, bins_, first_sample(count_)); }

void Frames::turn_clean_into_gains() {
  parallel_for(count_, [&](std::int64_t index) {
    const float* noisy = noisy_.data() + (first_padded_frame(index) + settings_.context) * bins_;
    turn_into_gains({clean_.data() + first_sample(index) * bins_, clean_.data() + first_sample(index + 1) * bins_},
                    noisy);
  });
}

Part Frames::normalise(const std::vector<Target>& bins) && {
  const int width = settings_.bins;
  Part part;
  if (use_ == Use::scoring) part.truth.assign(clean_.begin(), clean_.end());
  Samples samples{first_sample(count_)};
  if (use_ != Use::enhancing && predicts_gain(settings_)) {
    turn_clean_into_gains();
    samples.targets = {std::make_shared<const Numbers>(std::move(clean_)), width};
  } else if (use_ != Use::enhancing) {
    samples.targets = {scaled(std::move(clean_), bins), width};
  }
  Segment context{scaled(std::move(noisy_), bins), (2 * settings_.context + 1) * width};
  Segment noise{scaled(std::move(noise_), bins), width};
  for (std::int64_t i = 0; i < count_; ++i) {
    for (std::int64_t frame = 0; frame < first_sample(i + 1) - first_sample(i); ++frame) {
      context.starts.push_back((first_padded_frame(i) + frame) * bins_);
      noise.starts.push_back(i * bins_);
    }
  }
  samples.inputs.push_back(std::move(context));
  if (settings_.noise_frames > 0) samples.inputs.push_back(std::move(noise));
  part.samples = std::make_shared<const Samples>(std::move(samples));
  part.details = std::make_shared<const AudioPart>(std::move(part_));
  return part;
}

bool predicts_gain(const AudioSettings& settings) { return settings.options.at("target").text() == "gain"; }

std::vector<double> predicted_spectra(std::span<const double> decoded, const Part& part,
                                      const Preprocessing& preprocessing) {
  if (!predicts_gain(*settings_of(preprocessing))) return {decoded.begin(), decoded.end()};
  std::vector<double> spectra = noisy_spectra(part, preprocessing);
  for (std::size_t i = 0; i < spectra.size(); ++i) spectra[i] += 2 * std::log(std::max(decoded[i], least_gain));
  return spectra;
}

std::vector<double> noisy_spectra(const Part& part, const Preprocessing& preprocessing) {
  const Segment& context = part.samples->inputs.front();
  const auto& values = std::get<std::vector<float>>(*context.numbers);
  const std::int64_t centre = std::int64_t{settings_of(preprocessing)->context} * settings_of(preprocessing)->bins;
  std::vector<double> spectra;
  spectra.reserve(part.count() * preprocessing.targets.size());
  for (std::int64_t sample = 0; sample < part.count(); ++sample) {
    std::int64_t start = context.start(sample);
    for (const Target& bin : preprocessing.targets) spectra.push_back(bin.scaler.invert(values[centre + start++]));
  }
  return spectra;
}

}  // namespace lamina::audio

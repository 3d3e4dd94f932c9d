#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "audio/spectra.h"
#include "base/checksum.h"

namespace lamina::audio {

/// A recording at the model's rate, in one channel.
struct Clip {
  /// Its path within its folder, without the extension.
  std::string name;
  Wave wave = {};
};

/// Noisy speech and the same speech clean: as waves, or from Pfiles as spectra.
struct Utterance {
  std::string name;
  Wave noisy = {}, clean = {};
  /// The samples of noise alone at the start.
  std::int64_t lead_in = 0;
  /// The signal-to-noise ratio under which its scores are reported, in dB.
  double snr = 0;
  Spectra noisy_spectra = {}, clean_spectra = {};
};

Utterance sentence_of(std::int64_t index, Spectra noisy, Spectra clean);

/// An utterance that is made only when it is needed, since all mixes at once would be large.
struct PlannedUtterance {
  std::int64_t frames;
  std::function<Utterance()> make;
};

using UtterancePlan = std::vector<PlannedUtterance>;

/// The files of `{noisy, clean}` or `{clean, noise}`, read once.
class Corpus {
 public:
  /// `settings` must outlive the corpus, and the corpus its plans.
  Corpus(const Value& files, const AudioSettings& settings);

  /// The number of clean clips, or of sentences.
  std::int64_t size() const { return std::ssize(pairs_) + std::ssize(speech_); }
  std::vector<std::int64_t> all_clips() const;
  int bins() const { return bins_; }

  /// Pairs are used as they are. A clean clip is mixed `mixes` times for training. Otherwise it is mixed once at each
  /// ratio, with no change of speed, level or tilt.
  UtterancePlan plan(std::span<const std::int64_t> clips, bool for_training) const;

  /// "1,650 clips of 64.2 minutes, and 6 kinds of noise".
  std::string describe() const;
  std::string fingerprint() const;

 private:
  void read_pairs(const Value& noisy, const Value& clean);
  void read_pfiles(const Value& noisy, const Value& clean);
  void read_noise(const Value& noise);

  const AudioSettings& settings_;
  int bins_;
  std::vector<Utterance> pairs_;
  std::vector<Clip> speech_;
  /// [kind][clip].
  std::vector<std::vector<Clip>> noises_;
};

/// Chains the checksum of `values` onto `sum`, for a fingerprint.
template <class T> std::uint64_t chained_checksum(const std::vector<T>& values, std::uint64_t sum) {
  return checksum({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}, sum);
}

/// The indices from 0 to `count` - 1.
std::vector<std::int64_t> first_clips(std::int64_t count);

/// The sound files in a folder and below it, in order, or the file itself.
std::vector<std::filesystem::path> sound_files(const Value& path);

}  // namespace lamina::audio

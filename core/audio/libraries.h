#pragma once

// All that Lamina asks of libsndfile, libsoxr and KISS FFT. In a build without them each function is an InputError.

#include <complex>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"

namespace lamina::audio {

/// Samples from -1 to 1.
using Wave = std::vector<float>;

struct Sound {
  int rate = 0;
  std::vector<Wave> channels = {};
  /// How the file stored its samples, as libsndfile's code. 0 for 32-bit floats.
  int encoding = 0;
};

/// Gives the sound of a file or a pipe a piece at a time. `-` is standard input.
class SoundReader {
 public:
  virtual ~SoundReader() = default;

  /// Up to `length` more samples of each channel. Fewer mean that the sound has ended.
  virtual std::vector<Wave> read(std::int64_t length) = 0;

  /// The sound without its samples.
  Sound form;
  /// Empty where only the end will tell.
  std::optional<std::int64_t> length;
  /// The sound comes from a pipe as it is made, so a read waits for its samples.
  bool is_live = false;
};

std::unique_ptr<SoundReader> open_sound(const std::filesystem::path& path);

Sound read_sound(const std::filesystem::path& path);

/// Whether the name ends as those of sound files do.
bool has_sound_extension(const std::filesystem::path& path);

/// Takes sound a piece at a time. A pipe gets WAV as it comes, and other formats at the end.
class SoundWriter {
 public:
  virtual ~SoundWriter() = default;

  virtual void write(const std::vector<Wave>& channels) = 0;
  /// Completes the file. Until then, an older file of that name stays as it was.
  virtual void finish() = 0;
};

/// The name decides the format, which is WAV for a pipe without an extension. `-` is standard output. The encoding of
/// `form` is kept where the format has it.
std::unique_ptr<SoundWriter> create_sound(const std::filesystem::path& path, const Sound& form,
                                          std::optional<std::int64_t> length);

void write_sound(const std::filesystem::path& path, const Sound& sound);

/// A filter keeps out aliases, but empties the top tenth of the band. Cubic interpolation does neither, and is quick.
enum class Resampling { filtered, cubic };

/// `wave` at `ratio` times its rate, cut or padded to `length`.
Wave resample(std::span<const float> wave, double ratio, std::size_t length, Resampling how = Resampling::filtered);

/// Takes a wave in pieces, and gives what the filter has completed of it at `ratio` times the rate.
using Resampler = std::function<Wave(std::span<const float> piece, bool is_last)>;
Resampler make_resampler(double ratio);

/// The transform of `size` real numbers, unscaled in both directions. For one thread at a time.
class RealFft {
 public:
  explicit RealFft(int size);

  void forward(const float* samples, std::complex<float>* bins) const;
  void inverse(const std::complex<float>* bins, float* samples) const;

 private:
  std::shared_ptr<void> forward_, inverse_;
};

}  // namespace lamina::audio

#pragma once

// All that Lamina asks of libsndfile, libsoxr and KISS FFT. In a build without them each function is an InputError.

#include <complex>
#include <filesystem>
#include <memory>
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

Sound read_sound(const std::filesystem::path& path);

/// Whether the name ends as those of sound files do.
bool has_sound_extension(const std::filesystem::path& path);

/// The name decides the format. The sound's encoding is kept where that format has it.
void write_sound(const std::filesystem::path& path, const Sound& sound);

/// A filter keeps out aliases, but empties the top tenth of the band. Cubic interpolation does neither, and is quick.
enum class Resampling { filtered, cubic };

/// `wave` at `ratio` times its rate, cut or padded to `length`.
Wave resample(std::span<const float> wave, double ratio, std::size_t length, Resampling how = Resampling::filtered);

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

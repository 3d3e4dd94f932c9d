#include "audio/libraries.h"

namespace lamina::audio {
namespace {

[[noreturn]] void refuse() {
  throw InputError("This build cannot work with sound. Install libsndfile, libsoxr and KISS FFT, and build again.");
}

}  // namespace

std::unique_ptr<SoundReader> open_sound(const std::filesystem::path& /*path*/) { refuse(); }
std::unique_ptr<SoundWriter> create_sound(const std::filesystem::path& /*path*/, const Sound& /*form*/,
                                          std::optional<std::int64_t> /*length*/) {
  refuse();
}
Resampler make_resampler(double /*ratio*/) { refuse(); }
Sound read_sound(const std::filesystem::path& /*path*/) { refuse(); }
bool has_sound_extension(const std::filesystem::path& /*path*/) { refuse(); }
void write_sound(const std::filesystem::path& /*path*/, const Sound& /*sound*/) { refuse(); }
Wave resample(std::span<const float> /*wave*/, double /*ratio*/, std::size_t /*length*/, Resampling /*how*/) {
  refuse();
}
RealFft::RealFft(int /*size*/) { refuse(); }
void RealFft::forward(const float* /*samples*/, std::complex<float>* /*bins*/) const { refuse(); }
void RealFft::inverse(const std::complex<float>* /*bins*/, float* /*samples*/) const { refuse(); }

}  // namespace lamina::audio

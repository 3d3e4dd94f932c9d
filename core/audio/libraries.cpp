#include "audio/libraries.h"

#include <fmt/core.h>
#include <kiss_fftr.h>
#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>

#include "base/files.h"
#include "base/log.h"
#include "table/text.h"

namespace lamina::audio {
namespace {

constexpr sf_count_t block_frames = 4096;

struct Container {
  const char* extension;
  int format;
  int usual_encoding;
};

constexpr Container containers[] = {
    {".wav", SF_FORMAT_WAV, SF_FORMAT_PCM_16},   {".flac", SF_FORMAT_FLAC, SF_FORMAT_PCM_16},
    {".ogg", SF_FORMAT_OGG, SF_FORMAT_VORBIS},   {".oga", SF_FORMAT_OGG, SF_FORMAT_VORBIS},
    {".opus", SF_FORMAT_OGG, SF_FORMAT_OPUS},    {".mp3", SF_FORMAT_MPEG, SF_FORMAT_MPEG_LAYER_III},
    {".aiff", SF_FORMAT_AIFF, SF_FORMAT_PCM_16}, {".aif", SF_FORMAT_AIFF, SF_FORMAT_PCM_16},
    {".au", SF_FORMAT_AU, SF_FORMAT_PCM_16},     {".caf", SF_FORMAT_CAF, SF_FORMAT_PCM_16},
    {".w64", SF_FORMAT_W64, SF_FORMAT_PCM_16},   {".sph", SF_FORMAT_NIST, SF_FORMAT_PCM_16}};

const Container* container_of(const std::filesystem::path& path) {
  const std::string extension = path.extension().string();
  const auto* found = std::ranges::find_if(
      containers, [&](const Container& container) { return tables::equals_lower(extension, container.extension); });
  return found == std::end(containers) ? nullptr : found;
}

/// Codecs that work in blocks would change the length.
bool stores_each_sample(int encoding) {
  constexpr int encodings[] = {SF_FORMAT_PCM_S8, SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24, SF_FORMAT_PCM_32,
                               SF_FORMAT_FLOAT,  SF_FORMAT_DOUBLE, SF_FORMAT_ULAW,   SF_FORMAT_ALAW};
  return std::ranges::count(encodings, encoding) > 0;
}

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

/// A file in memory, so that sounds are read and written with the same care as every other file.
struct MemoryFile {
  std::string bytes;
  sf_count_t position = 0;

  static MemoryFile& of(void* self) { return *static_cast<MemoryFile*>(self); }
  static sf_count_t length(void* self) { return std::ssize(of(self).bytes); }
  static sf_count_t tell(void* self) { return of(self).position; }
  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self);
    return offset < -base || offset > SF_COUNT_MAX - base ? -1 : of(self).position = base + offset;
  }
  static sf_count_t read(void* out, sf_count_t count, void* self) {
    count = std::max<sf_count_t>(0, std::min(count, length(self) - tell(self)));
    if (count > 0) std::memcpy(out, of(self).bytes.data() + tell(self), count);
    of(self).position += count;
    return count;
  }
  static sf_count_t write(const void* in, sf_count_t count, void* self) {
    of(self).bytes.resize(std::max(length(self), tell(self) + count));
    std::memcpy(of(self).bytes.data() + tell(self), in, count);
    of(self).position += count;
    return count;
  }

  SoundFile open(int mode, SF_INFO& info, const std::filesystem::path& path) {
    // libsndfile keeps the cause of a failure to open in a global.
    static std::mutex opening;
    const std::scoped_lock lock(opening);
    SF_VIRTUAL_IO calls{length, seek, read, write, tell};
    SoundFile file(sf_open_virtual(&calls, mode, &info, this), sf_close);
    if (file) return file;
    throw InputError({path.string()}, fmt::format("It cannot be {} as sound: {}", mode == SFM_READ ? "read" : "written",
                                                  sf_strerror(nullptr)));
  }
};

/// libsndfile reads what there is of a cut WAV file, and says so only in its log.
bool is_cut_short(SNDFILE* file) {
  std::string log(8192, '\0');
  sf_command(file, SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size()));
  const std::size_t line = log.find("\ndata : ");
  return line != std::string::npos && log.find("(should be", line) < log.find('\n', line + 1);
}

}  // namespace

Sound read_sound(const std::filesystem::path& path) {
  MemoryFile memory{read_file(path)};
  SF_INFO info{};
  const SoundFile file = memory.open(SFM_READ, info, path);
  Sound sound{info.samplerate, std::vector<Wave>(info.channels), info.format & SF_FORMAT_SUBMASK};
  Wave block(block_frames * info.channels);
  for (sf_count_t count = 0; (count = sf_readf_float(file.get(), block.data(), block_frames)) > 0;) {
    for (sf_count_t i = 0; i < count * info.channels; ++i) {
      if (!(std::abs(block[i]) < 1e10F)) throw InputError({path.string()}, "It holds a sample that is not finite.");
      sound.channels[i % info.channels].push_back(block[i]);
    }
  }
  if (sf_error(file.get()) != SF_ERR_NO_ERROR)
    throw InputError({path.string()}, fmt::format("It is damaged: {}", sf_strerror(file.get())));
  const auto length = std::ssize(sound.channels.front());
  const bool has_exact_length = stores_each_sample(sound.encoding) && info.frames != SF_COUNT_MAX;
  if ((has_exact_length && length < info.frames) || is_cut_short(file.get()))
    warn(fmt::format("{}: It ends after {} samples, earlier than its header says.", path.string(), length));
  return sound;
}

bool has_sound_extension(const std::filesystem::path& path) { return container_of(path) != nullptr; }

void write_sound(const std::filesystem::path& path, const Sound& sound) {
  const Container* container = container_of(path);
  if (container == nullptr)
    throw InputError({path.string()}, "The name must tell the format, as .wav, .flac and .ogg do.");
  const int encoding = sound.encoding != 0 ? sound.encoding : SF_FORMAT_FLOAT;
  SF_INFO info{0, sound.rate, static_cast<int>(sound.channels.size()), container->format | encoding, 0, 0};
  if (!stores_each_sample(encoding) || sf_format_check(&info) == 0)
    info.format = container->format | container->usual_encoding;
  const bool clips = (info.format & SF_FORMAT_SUBMASK) != SF_FORMAT_FLOAT;
  MemoryFile memory;
  SoundFile file = memory.open(SFM_WRITE, info, path);
  // This also makes integers scale as they do in reading. The peak chunk would hold the time of writing.
  sf_command(file.get(), SFC_SET_CLIPPING, nullptr, SF_TRUE);
  sf_command(file.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  const sf_count_t length = std::ssize(sound.channels.front());
  for (sf_count_t first = 0; first < length; first += block_frames) {
    const sf_count_t count = std::min(block_frames, length - first);
    Wave block;
    for (sf_count_t i = first; i < first + count; ++i) {
      for (const Wave& wave : sound.channels) block.push_back(clips ? std::clamp(wave[i], -1.0F, 1.0F) : wave[i]);
    }
    if (sf_writef_float(file.get(), block.data(), count) != count)
      throw RunError(fmt::format("Cannot encode {}: {}", path.string(), sf_strerror(file.get())));
  }
  file.reset();
  write_file(path, memory.bytes);
}

Wave resample(std::span<const float> wave, double ratio, std::size_t length, Resampling how) {
  Wave result(length);
  if (ratio == 1 || wave.empty() || length == 0) {
    std::copy_n(wave.begin(), std::min(length, wave.size()), result.begin());
    return result;
  }
  const soxr_quality_spec_t quality = soxr_quality_spec(how == Resampling::cubic ? SOXR_QQ : SOXR_HQ, 0);
  std::size_t written = 0;
  const soxr_error_t error = soxr_oneshot(1, ratio, 1, wave.data(), wave.size(), nullptr, result.data(), length,
                                          &written, nullptr, &quality, nullptr);
  if (error != nullptr) throw RunError(fmt::format("Cannot change the sample rate: {}.", error));
  return result;
}

RealFft::RealFft(int size)
    : forward_(kiss_fftr_alloc(size, 0, nullptr, nullptr), kiss_fftr_free),
      inverse_(kiss_fftr_alloc(size, 1, nullptr, nullptr), kiss_fftr_free) {
  if (!forward_ || !inverse_) throw std::bad_alloc();
}

void RealFft::forward(const float* samples, std::complex<float>* bins) const {
  kiss_fftr(static_cast<kiss_fftr_cfg>(forward_.get()), samples, reinterpret_cast<kiss_fft_cpx*>(bins));
}

void RealFft::inverse(const std::complex<float>* bins, float* samples) const {
  kiss_fftri(static_cast<kiss_fftr_cfg>(inverse_.get()), reinterpret_cast<const kiss_fft_cpx*>(bins), samples);
}

}  // namespace lamina::audio

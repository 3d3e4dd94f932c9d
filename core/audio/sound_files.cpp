// Sound files and pipes, through libsndfile.

#include <fcntl.h>
#include <sndfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <mutex>

#include "audio/libraries.h"
#include "base/descriptor.h"
#include "base/files.h"
#include "base/log.h"
#include "base/new_file.h"
#include "table/file_stamp.h"
#include "table/text.h"

namespace lamina::audio {
namespace {

namespace fs = std::filesystem;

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

/// False for codecs that work in blocks, which change a sound's length.
bool stores_each_sample(int encoding) {
  constexpr int encodings[] = {SF_FORMAT_PCM_S8, SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24, SF_FORMAT_PCM_32,
                               SF_FORMAT_FLOAT,  SF_FORMAT_DOUBLE, SF_FORMAT_ULAW,   SF_FORMAT_ALAW};
  return std::ranges::count(encodings, encoding) > 0;
}

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

std::mutex opening;

/// Calls `open` under a lock, since libsndfile keeps the cause of a failure to open in a global.
template <class Open> SoundFile opened(const fs::path& path, const char* verb, const Open& open) {
  const std::scoped_lock lock(opening);
  if (SoundFile file(open(), sf_close); file) return file;
  throw InputError({path.string()}, fmt::format("It cannot be {} as sound: {}", verb, sf_strerror(nullptr)));
}

/// libsndfile reads what there is of a cut WAV file, and says so only in its log.
bool is_cut_short(SNDFILE* file) {
  std::string log(8192, '\0');
  sf_command(file, SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size()));
  const std::size_t line = log.find("\ndata : ");
  return line != std::string::npos && log.find("(should be", line) < log.find('\n', line + 1);
}

/// Of the formats that libsndfile reads, WAV can be read from a pipe as it comes. This waits for the first byte of
/// "RIFF", and leaves it in the pipe.
bool brings_wav(int source) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const Descriptor from(ends[0]), to(ends[1]);
  char first = 0;
  return tee(source, to.number, 1, 0) == 1 && read(from.number, &first, 1) == 1 && first == 'R';
}

/// The content of a VirtualFile. Writes go to `file` if that is set, and otherwise to `bytes`.
struct Store {
  std::string bytes = {};
  NewFile* file = nullptr;
  /// No exception may pass through libsndfile, so one waits here.
  std::exception_ptr failure = nullptr;

  sf_count_t size() const { return file != nullptr ? file->size() : std::ssize(bytes); }

  sf_count_t read(sf_count_t position, char* out, sf_count_t count) const {
    return position < std::ssize(bytes) ? static_cast<sf_count_t>(bytes.copy(out, count, position)) : 0;
  }

  void write(sf_count_t position, std::string_view part) noexcept {
    try {
      if (failure) return;
      if (file != nullptr) return file->write_at(position, part);
      bytes.resize(std::max<std::size_t>(bytes.size(), position + part.size()));
      bytes.replace(position, part.size(), part);
    } catch (...) {
      failure = std::current_exception();
    }
  }
};

/// The callbacks of libsndfile's virtual I/O, through which it reads or writes a Store.
struct VirtualFile {
  Store store;
  sf_count_t position = 0;

  static VirtualFile& of(void* self) { return *static_cast<VirtualFile*>(self); }
  static sf_count_t length(void* self) { return of(self).store.size(); }
  static sf_count_t tell(void* self) { return of(self).position; }
  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self);
    return offset < -base || offset > SF_COUNT_MAX - base ? -1 : of(self).position = base + offset;
  }
  static sf_count_t read(void* out, sf_count_t count, void* self) {
    count = of(self).store.read(tell(self), static_cast<char*>(out), count);
    of(self).position += count;
    return count;
  }
  static sf_count_t write(const void* in, sf_count_t count, void* self) {
    of(self).store.write(tell(self), std::string_view(static_cast<const char*>(in), count));
    of(self).position += count;
    return count;
  }

  SNDFILE* open(int mode, SF_INFO& info) {
    SF_VIRTUAL_IO calls{length, seek, read, write, tell};
    return sf_open_virtual(&calls, mode, &info, this);
  }
};

class Reader : public SoundReader {
 public:
  explicit Reader(const fs::path& path)
      : path_(path == "-" ? "/dev/stdin" : path), stamp_(path_), source_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status {};
    if (source_.number < 0 || fstat(source_.number, &status) != 0)
      throw InputError(fmt::format("Cannot read '{}': {}.", path_.string(), std::strerror(errno)));
    is_live = S_ISFIFO(status.st_mode) && brings_wav(source_.number);
    const bool is_held = !S_ISREG(status.st_mode) && !is_live;
    if (is_held) held_.store.bytes = read_rest(source_.number, path_);
    file_ = opened(path_, "read", [&] {
      // libsndfile closes the descriptor of a file that it cannot open, so it gets one of its own.
      return is_held ? held_.open(SFM_READ, info_) : sf_open_fd(dup(source_.number), SFM_READ, &info_, SF_TRUE);
    });
    form = {info_.samplerate, std::vector<Wave>(info_.channels), info_.format & SF_FORMAT_SUBMASK};
    if (!is_live && declares_length()) length = info_.frames;
  }

  std::vector<Wave> read(std::int64_t wanted) override {
    std::vector<Wave> channels(info_.channels);
    Wave block(block_frames * info_.channels);
    for (sf_count_t count = 1; count > 0 && wanted > 0; wanted -= count, done_ += count) {
      count = sf_readf_float(file_.get(), block.data(), std::min(block_frames, wanted));
      for (sf_count_t i = 0; i < count * info_.channels; ++i) {
        if (!(std::abs(block[i]) < 1e10F)) throw InputError({path_.string()}, "It holds a sample that is not finite.");
        channels[i % info_.channels].push_back(block[i]);
      }
    }
    stamp_.require_unwritten();
    if (wanted > 0) check_end();
    return channels;
  }

 private:
  bool declares_length() const {
    // A program that writes to a pipe puts 2 GiB or more in the header, for a length that it does not know.
    constexpr sf_count_t most_live_samples = 1 << 27;
    return stores_each_sample(form.encoding) &&
           info_.frames < (is_live ? most_live_samples / info_.channels : SF_COUNT_MAX);
  }

  void check_end() const {
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR)
      throw InputError({path_.string()}, fmt::format("It is damaged: {}", sf_strerror(file_.get())));
    if ((declares_length() && done_ < info_.frames) || (!is_live && is_cut_short(file_.get())))
      warn(fmt::format("{}: It ends after {} samples, earlier than its header says.", path_.string(), done_));
  }

  fs::path path_;
  tables::FileStamp stamp_;
  Descriptor source_;
  VirtualFile held_;
  SF_INFO info_{};
  SoundFile file_{nullptr, sf_close};
  std::int64_t done_ = 0;
};

/// libsndfile completes a header last, which a pipe does not allow. Without a length, this one has the largest sizes,
/// as other programs write and read them.
std::string wav_header(const SF_INFO& info, std::optional<std::int64_t> length) {
  const int encoding = info.format & SF_FORMAT_SUBMASK;
  const bool is_real = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE;
  const int tag = is_real ? 3 : encoding == SF_FORMAT_ALAW ? 6 : encoding == SF_FORMAT_ULAW ? 7 : 1;
  const int width = encoding == SF_FORMAT_PCM_16                                  ? 2
                    : encoding == SF_FORMAT_PCM_24                                ? 3
                    : encoding == SF_FORMAT_PCM_32 || encoding == SF_FORMAT_FLOAT ? 4
                    : encoding == SF_FORMAT_DOUBLE                                ? 8
                                                                                  : 1;
  const auto number = [](std::int64_t value, int bytes) {
    std::string text;
    for (int i = 0; i < bytes; ++i) text += static_cast<char>(std::min<std::int64_t>(value, UINT32_MAX) >> (8 * i));
    return text;
  };
  const std::int64_t frame = width * info.channels;
  const std::int64_t size = length.value_or(UINT32_MAX) * frame;
  return "RIFF" + number(size + 36, 4) + "WAVEfmt " + number(16, 4) + number(tag, 2) + number(info.channels, 2) +
         number(info.samplerate, 4) + number(info.samplerate * frame, 4) + number(frame, 2) + number(8 * width, 2) +
         "data" + number(size, 4);
}

SF_INFO format_for(const fs::path& path, const Sound& form) {
  std::error_code absent;
  const bool is_stream = fs::is_other(path, absent) || path.parent_path() == "/dev";
  const Container* container = is_stream && !path.has_extension() ? &containers[0] : container_of(path);
  if (container == nullptr)
    throw InputError({path.string()}, "The name must tell the format, as .wav, .flac and .ogg do.");
  const int encoding = form.encoding != 0 ? form.encoding : SF_FORMAT_FLOAT;
  SF_INFO info{0, form.rate, static_cast<int>(form.channels.size()), container->format | encoding, 0, 0};
  if (!stores_each_sample(encoding) || sf_format_check(&info) == 0)
    info.format = container->format | container->usual_encoding;
  return info;
}

class Writer : public SoundWriter {
 public:
  Writer(const fs::path& path, const Sound& form, std::optional<std::int64_t> length)
      : path_(path == "-" ? "/dev/stdout" : path), info_(format_for(path_, form)), target_(path_) {
    const bool is_wav = (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAV;
    if (!target_.is_in_place() || is_wav) encoded_.store.file = &target_;
    std::string header;
    if (target_.is_in_place() && is_wav) {
      header = wav_header(info_, length);
      info_.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | (info_.format & SF_FORMAT_SUBMASK);
    }
    file_ = opened(path_, "written", [&] { return encoded_.open(SFM_WRITE, info_); });
    // Clipping also makes integers scale as they do in reading. The peak chunk is left out, since it holds the time
    // of writing, and the same sound should give the same bytes.
    sf_command(file_.get(), SFC_SET_CLIPPING, nullptr, SF_TRUE);
    sf_command(file_.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
    if (!header.empty()) VirtualFile::write(header.data(), std::ssize(header), &encoded_);
  }

  void write(const std::vector<Wave>& channels) override {
    const bool clips = (info_.format & SF_FORMAT_SUBMASK) != SF_FORMAT_FLOAT;
    const sf_count_t length = std::ssize(channels.front());
    for (sf_count_t first = 0; first < length; first += block_frames) {
      const sf_count_t count = std::min(block_frames, length - first);
      Wave block;
      for (sf_count_t i = first; i < first + count; ++i) {
        for (const Wave& wave : channels) block.push_back(clips ? std::clamp(wave[i], -1.0F, 1.0F) : wave[i]);
      }
      if (sf_writef_float(file_.get(), block.data(), count) != count)
        throw RunError(fmt::format("Cannot encode {}: {}", path_.string(), sf_strerror(file_.get())));
    }
    report_failure();
  }

  void finish() override {
    file_.reset();
    report_failure();
    target_.append(encoded_.store.bytes);
    target_.commit();
  }

 private:
  void report_failure() const {
    if (encoded_.store.failure) std::rethrow_exception(encoded_.store.failure);
  }

  fs::path path_;
  SF_INFO info_;
  NewFile target_;
  VirtualFile encoded_;
  SoundFile file_{nullptr, sf_close};
};

}  // namespace

std::unique_ptr<SoundReader> open_sound(const fs::path& path) { return std::make_unique<Reader>(path); }

Sound read_sound(const fs::path& path) {
  Reader reader(path);
  return {reader.form.rate, reader.read(SF_COUNT_MAX), reader.form.encoding};
}

bool has_sound_extension(const fs::path& path) { return container_of(path) != nullptr; }

std::unique_ptr<SoundWriter> create_sound(const fs::path& path, const Sound& form, std::optional<std::int64_t> length) {
  return std::make_unique<Writer>(path, form, length);
}

void write_sound(const fs::path& path, const Sound& sound) {
  Writer writer(path, sound, std::ssize(sound.channels.front()));
  writer.write(sound.channels);
  writer.finish();
}

}  // namespace lamina::audio

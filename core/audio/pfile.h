#pragma once

// ICSI Pfiles, of which only the features are used.

#include <filesystem>
#include <functional>
#include <vector>

#include "audio/spectra.h"
#include "base/sample_store.h"
#include "table/disk.h"

namespace lamina::audio {

/// Judges by the file's first bytes.
bool is_pfile(const std::filesystem::path& path);

/// Holds only the table of sentences. Any thread may read frames.
class Pfile {
 public:
  explicit Pfile(const std::filesystem::path& path);

  const tables::DiskFile& file() const { return file_; }
  int features() const { return static_cast<int>(features_); }
  std::int64_t sentences() const { return std::ssize(first_frames_) - 1; }
  std::int64_t frames(std::int64_t sentence) const { return first_frames_[sentence + 1] - first_frames_[sentence]; }

  /// Refuses rows that are out of place, and features that are not finite.
  Spectra read(std::int64_t sentence, RowRange frames) const;
  Spectra read(std::int64_t sentence) const { return read(sentence, {0, frames(sentence)}); }

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  std::int64_t count(std::string_view header, const std::string& key, std::int64_t most) const;
  std::vector<std::uint32_t> words(std::int64_t first, std::int64_t count) const;
  /// The table of sentences is optional, since each row begins with the number of its sentence.
  std::vector<std::uint32_t> find_sentences(std::int64_t sentences, std::int64_t frames) const;

  tables::DiskFile file_;
  std::int64_t features_, row_words_;
  std::vector<std::uint32_t> first_frames_;
};

/// Refuses a pair whose sentences do not go together.
void require_same_shape(const Pfile& noisy, const Pfile& clean);

/// Writes a Pfile with the sentences of `like`, one at a time. `sentence` is not asked for those without frames.
void write_pfile(const std::filesystem::path& path, const Pfile& like,
                 const std::function<Spectra(std::int64_t)>& sentence);

}  // namespace lamina::audio

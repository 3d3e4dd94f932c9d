#include "audio/pfile.h"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <fstream>

#include "base/new_file.h"
#include "table/limits.h"

namespace lamina::audio {
namespace {

constexpr std::string_view magic = "-pfile_header";
constexpr std::int64_t header_bytes = 32'768;

void append_word(std::string& bytes, std::size_t word) {
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
}

}  // namespace

bool is_pfile(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  std::string start(magic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == magic;
}

Pfile::Pfile(const std::filesystem::path& path) : file_(path) {
  const std::string header = is_pfile(path) ? file_.text(0, header_bytes) : "";
  if (!header.starts_with("-pfile_header version 0 size 32768"))
    refuse("It is not a Pfile of version 0 with a header of 32,768 bytes.");
  const std::int64_t sentences = count(header, "num_sentences", tables::max_rows);
  const std::int64_t frames = count(header, "num_frames", tables::max_rows);
  features_ = count(header, "num_features", tables::max_columns);
  row_words_ = 2 + features_ + count(header, "num_labels", tables::max_columns);
  if (frames == 0 || features_ == 0) refuse("It holds no features.");
  const std::int64_t size = header_bytes + 4 * (frames * row_words_ + sentences + 1);
  const bool has_table =
      header.find("\n-sent_table_data ") != std::string::npos || file_.size() != size - 4 * (sentences + 1);
  if (!has_table && sentences > frames) refuse("It has no sentence table, and more sentences than frames.");
  if (has_table && file_.size() != size)
    refuse(fmt::format("Its header calls for {} bytes, but it has {}.", size, file_.size()));
  first_frames_ = has_table ? words(frames * row_words_, sentences + 1) : find_sentences(sentences, frames);
  if (first_frames_.front() != 0 || first_frames_.back() != frames)
    refuse(fmt::format("Its sentence table does not run from 0 to its {} frames.", frames));
  for (std::int64_t i = 0; i < sentences; ++i) {
    if (first_frames_[i + 1] < first_frames_[i] || first_frames_[i + 1] > frames)
      refuse(fmt::format("Its sentence table is out of order at sentence {}.", i));
  }
}

void Pfile::refuse(const std::string& cause) const { throw InputError({file_.name()}, cause); }

std::int64_t Pfile::count(std::string_view header, const std::string& key, std::int64_t most) const {
  const std::size_t line = header.find("\n-" + key + " ");
  const std::size_t digits = line == header.npos ? line : header.find_first_not_of(' ', line + key.size() + 2);
  std::int64_t value = -1;
  if (digits != header.npos) std::from_chars(header.data() + digits, header.data() + header.size(), value);
  if (value < 0 || value > most) refuse(fmt::format("Its header has no valid line -{}.", key));
  return value;
}

std::vector<std::uint32_t> Pfile::words(std::int64_t first, std::int64_t count) const {
  std::vector<std::uint32_t> values(count);
  file_.read(header_bytes + 4 * first, 4 * count, values.data());
  for (std::uint32_t& value : values) value = be32toh(value);
  return values;
}

std::vector<std::uint32_t> Pfile::find_sentences(std::int64_t sentences, std::int64_t frames) const {
  constexpr std::int64_t words_at_once = 1 << 20;
  std::vector<std::uint32_t> firsts;
  for (std::int64_t first = 0, step = words_at_once / row_words_ + 1; first < frames; first += step) {
    const std::vector<std::uint32_t> rows = words(first * row_words_, std::min(step, frames - first) * row_words_);
    for (std::int64_t i = 0; i * row_words_ < std::ssize(rows); ++i) {
      const std::int64_t sentence = rows[i * row_words_];
      if (sentence >= sentences || sentence + 1 < std::ssize(firsts)) {
        refuse(fmt::format("Row {} is of sentence {}, but the rows must go through its {} sentences in order.",
                           first + i, sentence, sentences));
      }
      firsts.resize(sentence + 1, first + i);
    }
  }
  firsts.resize(sentences + 1, frames);
  return firsts;
}

Spectra Pfile::read(std::int64_t sentence, RowRange frames) const {
  const std::int64_t first = first_frames_[sentence] + frames.first;
  const std::vector<std::uint32_t> rows = words(first * row_words_, frames.count * row_words_);
  Spectra spectra(frames.count * features_);
  for (std::int64_t i = 0; i < frames.count; ++i) {
    const std::uint32_t* row = &rows[i * row_words_];
    const std::int64_t frame = frames.first + i;
    if (row[0] != rows[0] || row[1] != frame)
      refuse(fmt::format("Row {} is not frame {} of sentence {}, as its table says.", first + i, frame, sentence));
    for (std::int64_t k = 0; k < features_; ++k) {
      spectra[i * features_ + k] = std::bit_cast<float>(row[2 + k]);
      if (std::isfinite(spectra[i * features_ + k])) continue;
      refuse(fmt::format("Feature {} in frame {} of sentence {} is not finite.", k, frame, sentence));
    }
  }
  return spectra;
}

void require_same_shape(const Pfile& noisy, const Pfile& clean) {
  const auto refuse = [&](std::int64_t ours, std::int64_t theirs, const std::string& what) {
    throw InputError({clean.file().name()},
                     fmt::format("It has {} {}, but {} has {}.", ours, what, noisy.file().name(), theirs));
  };
  if (clean.features() != noisy.features()) refuse(clean.features(), noisy.features(), "features");
  if (clean.sentences() != noisy.sentences()) refuse(clean.sentences(), noisy.sentences(), "sentences");
  for (std::int64_t i = 0; i < noisy.sentences(); ++i) {
    if (clean.frames(i) == noisy.frames(i)) continue;
    // A damaged sentence table is the likelier cause, and shows in the rows on either side of this end.
    for (const Pfile* file : {&noisy, &clean}) {
      for (std::int64_t near = i; near < std::min(i + 2, file->sentences()); ++near) file->read(near);
    }
    refuse(clean.frames(i), noisy.frames(i), fmt::format("frames in sentence {}", i));
  }
}

void write_pfile(const std::filesystem::path& path, const Pfile& like,
                 const std::function<Spectra(std::int64_t)>& sentence) {
  std::vector<std::size_t> table = {0};
  for (std::int64_t i = 0; i < like.sentences(); ++i) table.push_back(table.back() + like.frames(i));
  const std::size_t features = like.features(), columns = 2 + features, words = table.back() * columns;
  std::string bytes = fmt::format(
      "{} version 0 size {}\n-num_sentences {}\n-num_frames {}\n-first_feature_column 2\n-num_features {}\n"
      "-first_label_column {}\n-num_labels 0\n-format dd{}\n-data size {} offset 0 ndim 2 nrow {} ncol {}\n"
      "-sent_table_data size {} offset {} ndim 1\n-end\n",
      magic, header_bytes, like.sentences(), table.back(), features, columns, std::string(features, 'f'), words,
      table.back(), columns, table.size(), words);
  bytes.resize(header_bytes);
  NewFile file(path);
  for (std::int64_t index = 0; index < like.sentences(); ++index) {
    const Spectra spectra = like.frames(index) > 0 ? sentence(index) : Spectra();
    for (std::size_t i = 0; i < spectra.size(); ++i) {
      if (i % features == 0) {
        append_word(bytes, index);
        append_word(bytes, i / features);
      }
      append_word(bytes, std::bit_cast<std::uint32_t>(spectra[i]));
    }
    file.append(bytes);
    bytes.clear();
  }
  for (const std::size_t frames : table) append_word(bytes, frames);
  file.append(bytes);
  file.commit();
}

}  // namespace lamina::audio

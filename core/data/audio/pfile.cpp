#include "data/audio/pfile.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <fstream>

#include "base/files.h"
#include "data/limits.h"

namespace lamina::audio {
namespace {

constexpr std::string_view magic = "-pfile_header";
constexpr std::int64_t header_bytes = 32'768;

class PfileReader {
 public:
  explicit PfileReader(const std::filesystem::path& path) : place_{path.string()}, bytes_(read_file(path)) {
    if (!bytes_.starts_with("-pfile_header version 0 size 32768"))
      refuse("It is not a Pfile of version 0 with a header of 32,768 bytes.");
    sentences_ = count("num_sentences", tables::max_rows);
    frames_ = count("num_frames", tables::max_rows);
    features_ = count("num_features", tables::max_columns);
    row_words_ = 2 + features_ + count("num_labels", tables::max_columns);
    if (frames_ == 0 || features_ == 0) refuse("It holds no features.");
    const std::int64_t size = header_bytes + 4 * (frames_ * row_words_ + sentences_ + 1);
    if (std::ssize(bytes_) != size)
      refuse(fmt::format("Its header calls for {} bytes, but it has {}.", size, bytes_.size()));
  }

  Pfile read() const {
    Pfile pfile{static_cast<int>(features_)};
    if (first_frame(0) != 0 || first_frame(sentences_) != frames_)
      refuse(fmt::format("Its sentence table does not run from 0 to its {} frames.", frames_));
    for (std::int64_t i = 0; i < sentences_; ++i) pfile.sentences.push_back(sentence(i));
    return pfile;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { throw InputError(place_, cause); }

  std::int64_t count(const std::string& key, std::int64_t most) const {
    const std::string_view header = std::string_view(bytes_).substr(0, header_bytes);
    const std::size_t line = header.find("\n-" + key + " ");
    const std::size_t digits = line == header.npos ? line : header.find_first_not_of(' ', line + key.size() + 2);
    std::int64_t value = -1;
    if (digits != header.npos) std::from_chars(header.data() + digits, header.data() + header.size(), value);
    if (value < 0 || value > most) refuse(fmt::format("Its header has no valid line -{}.", key));
    return value;
  }

  std::uint32_t word(std::int64_t index) const {
    std::uint32_t value = 0;
    for (int i = 0; i < 4; ++i) value = value << 8 | static_cast<std::uint8_t>(bytes_[header_bytes + 4 * index + i]);
    return value;
  }

  std::int64_t first_frame(std::int64_t sentence) const { return word(frames_ * row_words_ + sentence); }

  Spectra sentence(std::int64_t index) const {
    const std::int64_t first = first_frame(index), end = first_frame(index + 1);
    if (end < first || end > frames_) refuse(fmt::format("Its sentence table is out of order at sentence {}.", index));
    Spectra spectra;
    for (std::int64_t row = first; row < end; ++row) {
      if (word(row * row_words_) != word(first * row_words_) || word(row * row_words_ + 1) != row - first)
        refuse(fmt::format("Row {} is not frame {} of sentence {}, as its table says.", row, row - first, index));
      for (std::int64_t i = 0; i < features_; ++i) {
        spectra.push_back(std::bit_cast<float>(word(row * row_words_ + 2 + i)));
        if (std::isfinite(spectra.back())) continue;
        refuse(fmt::format("Feature {} in frame {} of sentence {} is not finite.", i, row - first, index));
      }
    }
    return spectra;
  }

  Location place_;
  std::string bytes_;
  std::int64_t sentences_, frames_, features_, row_words_;
};

}  // namespace

bool is_pfile(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  std::string start(magic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == magic;
}

Pfile read_pfile(const std::filesystem::path& path) { return PfileReader(path).read(); }

void write_pfile(const std::filesystem::path& path, const Pfile& pfile) {
  std::vector<std::size_t> table = {0};
  for (const Spectra& sentence : pfile.sentences) table.push_back(table.back() + sentence.size() / pfile.features);
  const std::size_t columns = 2 + pfile.features, words = table.back() * columns;
  std::string bytes = fmt::format(
      "{} version 0 size {}\n-num_sentences {}\n-num_frames {}\n-first_feature_column 2\n-num_features {}\n"
      "-first_label_column {}\n-num_labels 0\n-format dd{}\n-data size {} offset 0 ndim 2 nrow {} ncol {}\n"
      "-sent_table_data size {} offset {} ndim 1\n-end\n",
      magic, header_bytes, pfile.sentences.size(), table.back(), pfile.features, columns,
      std::string(pfile.features, 'f'), words, table.back(), columns, table.size(), words);
  bytes.resize(header_bytes);
  const auto append = [&](std::size_t word) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
  };
  for (std::size_t sentence = 0; sentence < pfile.sentences.size(); ++sentence) {
    for (std::size_t i = 0; i < pfile.sentences[sentence].size(); ++i) {
      if (i % pfile.features == 0) {
        append(sentence);
        append(i / pfile.features);
      }
      append(std::bit_cast<std::uint32_t>(pfile.sentences[sentence][i]));
    }
  }
  for (const std::size_t frames : table) append(frames);
  write_file(path, bytes);
}

}  // namespace lamina::audio

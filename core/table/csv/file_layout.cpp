#include "table/csv/file_layout.h"

#include "base/silence.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::size_t first_end_bytes = 1 << 20;
/// While the ends are shorter than this, an error may only mean that the excerpt cuts a row, so longer ones are tried.
constexpr std::size_t ample_end_bytes = 16 << 20;

/// An excerpt is a file's head and tail, joined at `cut`. It is enough if the head holds all sampled rows, and the tail
/// the last row.
bool shows_layout(const std::string& file, std::string_view excerpt, std::size_t cut, const ReadOptions& options) {
  const Silence silence;
  try {
    const CsvLayout layout = find_layout(file, excerpt, options);
    if (layout.sample.empty()) return false;
    RecordReader last_sampled(file, layout.sample.back().from, layout.delimiter);
    last_sampled.skip();
    const char *after_cut = excerpt.data() + cut + 1, *end = layout.body.data() + layout.body.size();
    return last_sampled.rest().data() < after_cut && end > after_cut &&
           RecordReader(file, {after_cut, end}, layout.delimiter).find_record();
  } catch (const InputError&) {
    return cut >= ample_end_bytes;
  }
}

std::string excerpt_of(const FileBytes& file, std::size_t start, const ReadOptions& options) {
  for (std::size_t bytes = first_end_bytes; 2 * bytes < file.size() - start; bytes *= 4) {
    const BytePiece tail = file.read(file.size() - bytes);
    std::string excerpt(file.read(start, bytes).bytes);
    (excerpt += '\n') += tail.bytes.substr(first_line(tail.bytes).size());
    if (shows_layout(file.name(), excerpt, bytes, options)) return excerpt;
  }
  return std::string(file.read(start).bytes);
}

}  // namespace

FileLayout find_file_layout(const FileBytes& file, std::size_t start, const ReadOptions& options) {
  const auto excerpt = std::make_shared<const std::string>(excerpt_of(file, start, options));
  FileLayout layout{find_layout(file.name(), *excerpt, options)};
  layout.excerpt = excerpt;
  if (layout.sample.empty()) return layout;
  const std::size_t above = layout.body.data() - excerpt->data();
  layout.body_begin = start + above;
  layout.body_end = file.size() - (excerpt->size() - above - layout.body.size());
  return layout;
}

}  // namespace lamina::tables

#include "table/arrow/files.h"

#include <fmt/core.h>

#include <stdexcept>

#include "base/installation.h"
#include "base/parallel.h"
#include "base/shared_library.h"
#include "table/memory/arrow_reader.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

const char* name_of(ArrowFormat format) { return format == ArrowFormat::parquet ? "Parquet" : "Arrow"; }

const ArrowModule& arrow_module(const std::string& file, ArrowFormat format) {
  const std::filesystem::path path = find_module("arrow.so", "core/table/arrow");
  if (path.empty()) {
    throw InputError({file}, fmt::format("{} files need Apache Arrow, and this build of Lamina has none. Use CSV, or "
                                         "build again with the feature 'arrow'.",
                                         name_of(format)));
  }
  return *reinterpret_cast<const ArrowModule* (*)()>(SharedLibrary(path, "").symbol("lamina_arrow_module"))();
}

/// Gives Arrow's errors the name of their file.
template <class Work> auto reading(const FileBytes& file, ArrowFormat format, Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw InputError({file.name()},
                     fmt::format("This {} file is damaged, or it needs more memory than there is. If it is "
                                 "sound, data.memory has it streamed.",
                                 name_of(format)));
  } catch (const std::domain_error& error) {
    throw InputError({file.name()},
                     fmt::format("This {} file has a type or a feature that Apache Arrow cannot read. It says: {}",
                                 name_of(format), printable(error.what(), 200)));
  } catch (const std::exception& error) {
    file.require_unchanged();
    throw InputError({file.name()}, fmt::format("This {} file is damaged or cut short. Apache Arrow says: {}",
                                                name_of(format), printable(error.what(), 200)));
  }
}

}  // namespace

std::optional<ArrowFormat> arrow_format_of(const FileBytes& file) {
  const std::string bytes(file.read(0, 8).bytes);
  // A text file may start with a column named PAR1, but Parquet's structures start with a byte that text never has.
  if (bytes.starts_with("PAR1") && (file.read(file.size() - 4).bytes == "PAR1" || bytes.starts_with("PAR1\x15")))
    return ArrowFormat::parquet;
  if (bytes.starts_with(std::string_view("ARROW1\0\0", 8))) return ArrowFormat::ipc_file;
  if (bytes.starts_with("\xFF\xFF\xFF\xFF")) return ArrowFormat::ipc_stream;
  return std::nullopt;
}

std::unique_ptr<TableReader> open_arrow_file(FileBytes file, ArrowFormat format, const ReadOptions& options) {
  const auto bytes = std::make_shared<const FileBytes>(std::move(file));
  const ArrowModule& module = arrow_module(bytes->name(), format);
  const ArrowSource source{bytes->size(),
                           [bytes](std::size_t offset, std::size_t count) { return bytes->read(offset, count); }};
  ArrowSchema schema{};
  const std::shared_ptr<ArrowFile> opened = reading(*bytes, format, [&] {
    std::unique_ptr<ArrowFile> result = module.open(format, source, thread_count() > 1);
    result->export_schema(schema);
    return result;
  });
  const auto next = [bytes, format, opened](std::int64_t rows) -> std::shared_ptr<const ArrowArray> {
    ArrowArray batch{};
    if (!reading(*bytes, format, [&] { return opened->export_next(rows, batch); })) return nullptr;
    return take_ownership(batch);
  };
  return open_arrow(bytes->name(), {take_ownership(schema), opened->rows(), next}, options);
}

std::unique_ptr<ParquetWriter> parquet_writer(const std::string& file, ParquetWriter::Sink sink) {
  return arrow_module(file, ArrowFormat::parquet).parquet_writer(std::move(sink));
}

}  // namespace lamina::tables

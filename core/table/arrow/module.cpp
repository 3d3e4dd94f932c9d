#include "table/arrow/module.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace lamina::tables {
namespace {

void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (status.IsNotImplemented()) throw std::domain_error(status.message());
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T> T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

class PieceBuffer : public arrow::Buffer {
 public:
  explicit PieceBuffer(BytePiece piece) : arrow::Buffer(piece.bytes), owner_(std::move(piece.owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

/// Arrow holds a lock around each `Seek` and `Read` that its threads make.
class SourceFile : public arrow::io::RandomAccessFile {
 public:
  explicit SourceFile(ArrowSource source) : source_(std::move(source)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> GetSize() override { return static_cast<std::int64_t>(source_.size); }
  arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Status Seek(std::int64_t position) override {
    if (position < 0) return arrow::Status::Invalid("An offset is below 0");
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override {
    if (count < 0) return arrow::Status::Invalid("A length is below 0");
    // No exception may pass through Arrow's threads.
    try {
      const auto piece = std::make_shared<PieceBuffer>(source_.read(position_, count));
      position_ += piece->size();
      return piece;
    } catch (const std::bad_alloc&) {
      return arrow::Status::OutOfMemory("");
    } catch (const std::exception& error) {
      return arrow::Status::IOError(error.what());
    }
  }

  arrow::Result<std::int64_t> Read(std::int64_t count, void* into) override {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> piece, Read(count));
    std::copy_n(piece->data(), piece->size(), static_cast<std::uint8_t*>(into));
    return piece->size();
  }

 private:
  ArrowSource source_;
  std::int64_t position_ = 0;
};

class BatchFile : public ArrowFile {
 public:
  std::int64_t rows() const override { return rows_; }
  void export_schema(ArrowSchema& schema) const override { check(arrow::ExportSchema(*schema_, &schema)); }

  bool export_next(std::int64_t rows, ArrowArray& exported) override {
    const std::shared_ptr<arrow::RecordBatch> batch = next(rows);
    if (!batch) return false;
    // Arrow leaves the offsets and indices of a damaged file unchecked unless it is asked.
    check(batch->ValidateFull());
    if (!batch->schema()->Equals(*schema_)) throw std::runtime_error("A batch does not match the schema");
    check(arrow::ExportRecordBatch(*batch, &exported));
    return true;
  }

 protected:
  std::shared_ptr<arrow::Schema> schema_;
  std::int64_t rows_ = 0;

 private:
  virtual std::shared_ptr<arrow::RecordBatch> next(std::int64_t rows) = 0;
};

class ParquetFile : public BatchFile {
 public:
  ParquetFile(const ArrowSource& source, bool uses_threads) {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    // A page at a time, since a row group can be as large as the file.
    properties.enable_buffered_stream();
    parquet::ArrowReaderProperties arrow_properties(uses_threads);
    arrow_properties.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<SourceFile>(source), properties));
    file_ = checked(builder.properties(arrow_properties)->Build());
    check(file_->GetSchema(&schema_));
    rows_ = file_->parquet_reader()->metadata()->num_rows();
  }

 private:
  std::shared_ptr<arrow::RecordBatch> next(std::int64_t rows) override {
    if (!batches_) {
      // A batch spans row groups, so a whole table arrives as one array for each column, which needs no copy.
      file_->set_batch_size(rows);
      batches_ = checked(file_->GetRecordBatchReader());
    }
    return checked(batches_->Next());
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

arrow::ipc::IpcReadOptions ipc_options(bool uses_threads) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = uses_threads;
  return options;
}

class IpcFile : public BatchFile {
 public:
  IpcFile(const ArrowSource& source, bool uses_threads)
      : file_(checked(
            arrow::ipc::RecordBatchFileReader::Open(std::make_shared<SourceFile>(source), ipc_options(uses_threads)))) {
    schema_ = file_->schema();
    rows_ = checked(file_->CountRows());
  }

 private:
  std::shared_ptr<arrow::RecordBatch> next(std::int64_t /*rows*/) override {
    return next_ < file_->num_record_batches() ? checked(file_->ReadRecordBatch(next_++)) : nullptr;
  }

  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  int next_ = 0;
};

class IpcStream : public BatchFile {
 public:
  IpcStream(const ArrowSource& source, bool uses_threads) {
    const auto open = [&] {
      return checked(
          arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<SourceFile>(source), ipc_options(uses_threads)));
    };
    // A stream does not declare its rows.
    for (const auto counted = open(); const auto batch = checked(counted->Next());) rows_ += batch->num_rows();
    batches_ = open();
    schema_ = batches_->schema();
  }

 private:
  std::shared_ptr<arrow::RecordBatch> next(std::int64_t /*rows*/) override { return checked(batches_->Next()); }

  std::shared_ptr<arrow::RecordBatchReader> batches_;
};

std::shared_ptr<arrow::Array> parsed(std::span<const std::string> texts, const std::string& format) {
  ArrowSchema schema{};
  schema.format = format.c_str();
  schema.release = [](ArrowSchema* released) { released->release = nullptr; };
  const std::shared_ptr<arrow::DataType> type = checked(arrow::ImportType(&schema));
  const std::unique_ptr<arrow::ArrayBuilder> values = checked(arrow::MakeBuilder(type));
  for (const std::string& text : texts)
    check(text.empty() ? values->AppendNull() : values->AppendScalar(*checked(arrow::Scalar::Parse(type, text))));
  return checked(values->Finish());
}

std::shared_ptr<arrow::Array> array_of(const ColumnCells& column) {
  if (!column.arrow_format.empty()) return parsed(column.texts, column.arrow_format);
  if (column.numbers.empty()) {
    arrow::StringBuilder texts;
    for (const std::string& text : column.texts) check(text.empty() ? texts.AppendNull() : texts.Append(text));
    return checked(texts.Finish());
  }
  arrow::DoubleBuilder numbers;
  for (const double number : column.numbers) check(std::isnan(number) ? numbers.AppendNull() : numbers.Append(number));
  return checked(numbers.Finish());
}

/// Arrow writes into a buffer, which is handed on after each row group. So no error of the sink passes through Arrow.
class PendingBytes : public arrow::io::OutputStream {
 public:
  arrow::Status Close() override {
    is_closed_ = true;
    return arrow::Status::OK();
  }
  bool closed() const override { return is_closed_; }
  arrow::Result<std::int64_t> Tell() const override { return taken_ + std::ssize(bytes_); }
  arrow::Status Write(const void* data, std::int64_t count) override {
    bytes_.append(static_cast<const char*>(data), count);
    return arrow::Status::OK();
  }

  std::string take() {
    taken_ += std::ssize(bytes_);
    return std::exchange(bytes_, {});
  }

 private:
  std::string bytes_;
  std::int64_t taken_ = 0;
  bool is_closed_ = false;
};

class Writer : public ParquetWriter {
 public:
  explicit Writer(Sink sink) : sink_(std::move(sink)) {}

  void add(std::span<const ColumnCells> columns) override {
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (const ColumnCells& column : columns) {
      arrays.push_back(array_of(column));
      fields.push_back(arrow::field(std::string(column.name), arrays.back()->type()));
    }
    const auto batch = arrow::RecordBatch::Make(arrow::schema(fields), arrays.front()->length(), arrays);
    if (!file_) {
      const auto properties = parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build();
      // Parquet's own types have no time zones.
      const auto with_schema = parquet::ArrowWriterProperties::Builder().store_schema()->build();
      file_ = checked(parquet::arrow::FileWriter::Open(*batch->schema(), arrow::default_memory_pool(), pending_,
                                                       properties, with_schema));
    }
    if (!batch->schema()->Equals(*file_->schema())) throw std::runtime_error("A column has changed its type");
    check(file_->NewBufferedRowGroup());
    check(file_->WriteRecordBatch(*batch));
    sink_(pending_->take());
  }

  void finish() override {
    check(file_->Close());
    sink_(pending_->take());
  }

 private:
  Sink sink_;
  std::shared_ptr<PendingBytes> pending_ = std::make_shared<PendingBytes>();
  std::unique_ptr<parquet::arrow::FileWriter> file_;
};

class Module : public ArrowModule {
 public:
  std::unique_ptr<ArrowFile> open(ArrowFormat format, const ArrowSource& source, bool uses_threads) const override {
    if (format == ArrowFormat::parquet) return std::make_unique<ParquetFile>(source, uses_threads);
    if (format == ArrowFormat::ipc_file) return std::make_unique<IpcFile>(source, uses_threads);
    return std::make_unique<IpcStream>(source, uses_threads);
  }

  std::unique_ptr<ParquetWriter> parquet_writer(ParquetWriter::Sink sink) const override {
    return std::make_unique<Writer>(std::move(sink));
  }
};

}  // namespace
}  // namespace lamina::tables

extern "C" __attribute__((visibility("default"))) const lamina::tables::ArrowModule* lamina_arrow_module() {
  static const lamina::tables::Module module;
  return &module;
}

#include "table/memory/arrow_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "table/memory/arrow_columns.h"
#include "table/memory/memory.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

class ArrowReader : public TableReader {
 public:
  ArrowReader(std::string name, ArrowBatches batches, const ReadOptions& options)
      : TableReader(std::move(name), options),
        batches_(std::move(batches)),
        is_struct_(batches_.schema->format == std::string_view("+s")) {
    const ArrowSchema& schema = *batches_.schema;
    check_size(this->name(), static_cast<double>(batches_.rows), static_cast<double>(schema.n_children), 0);
    if (is_struct_) {
      fields_.assign(schema.children, schema.children + schema.n_children);
    } else {
      fields_ = {&schema};
    }
    std::vector<std::string> names;
    for (const ArrowSchema* field : fields_)
      names.push_back(clean_text(trim(field->name != nullptr ? field->name : "")));
    outline_ = {.file = this->name(), .has_header = !std::ranges::all_of(names, &std::string::empty)};
    name_columns(outline_, names);
  }

  bool is_done() const override { return next_row_ >= batches_.rows; }
  double share_read() const override { return static_cast<double>(next_row_) / static_cast<double>(batches_.rows); }

 private:
  Table next(BatchLimit limit) override {
    Table table = outline_;
    table.rows = std::min(limit.rows_of(std::ssize(fields_) * 8), batches_.rows - next_row_);
    table.origin = array_origins(name(), next_row_);
    check_size(name(), static_cast<double>(table.rows), static_cast<double>(fields_.size()), sizeof(float));
    const std::vector<ArrowSlice> slices = take_rows(table.rows);
    const std::vector<bool> as_text = named_among(table, options().text_columns);
    parallel_for_ordered(std::ssize(fields_), [&](std::int64_t i) {
      std::vector<ArrowSlice> own = slices;
      // The offset of a struct applies to its children, on top of their own.
      for (ArrowSlice& slice : own) {
        if (is_struct_) slice = {slice.array->children[i], slice.array->offset + slice.first, slice.count, slice.owner};
      }
      read_arrow_column(table, static_cast<int>(i), *fields_[i], own, as_text[i]);
    });
    return table;
  }

  std::vector<ArrowSlice> take_rows(std::int64_t rows) {
    std::vector<ArrowSlice> slices;
    for (const std::int64_t end = next_row_ + rows; next_row_ < end;) {
      if (!batch_ || used_ == batch_->length) {
        batch_ = batches_.next(rows);
        used_ = 0;
        check_batch();
      }
      const std::int64_t count = std::min(end - next_row_, batch_->length - used_);
      if (count > 0) slices.push_back({batch_.get(), used_, count, batch_});
      used_ += count;
      next_row_ += count;
    }
    return slices;
  }

  void check_batch() const {
    if (!batch_)
      throw InputError({name()},
                       fmt::format("It declares {}, but ends after {}.", counted(batches_.rows, "row"), next_row_));
    if (batch_->length < 0 || (is_struct_ && batch_->n_children != std::ssize(fields_)))
      throw InputError({name()}, "A batch of its Arrow data does not match the schema.");
    for (std::int64_t row = 0; is_struct_ && batch_->null_count != 0 && row < batch_->length; ++row) {
      if (is_null_at(*batch_, row))
        throw InputError({name()},
                         fmt::format("Row {} is a null struct. Only its cells may be null.", next_row_ + row));
    }
  }

  ArrowBatches batches_;
  bool is_struct_;
  std::vector<const ArrowSchema*> fields_;
  /// The columns without their cells.
  Table outline_;
  std::shared_ptr<const ArrowArray> batch_;
  /// The rows of `batch_` that have been read.
  std::int64_t used_ = 0;
  std::int64_t next_row_ = 0;
};

class ArrowTableSource : public TableSource {
 public:
  ArrowTableSource(std::string name, std::shared_ptr<const ArrowSchema> schema,
                   std::vector<std::shared_ptr<const ArrowArray>> batches)
      : name_(std::move(name)), schema_(std::move(schema)), batches_(std::move(batches)) {
    if (schema_->release == nullptr ||
        std::ranges::any_of(batches_, [](const auto& batch) { return batch->release == nullptr; }))
      throw InputError({name_}, "Its Arrow data has been released already.");
    for (const auto& batch : batches_) rows_ += batch->length;
    if (rows_ < 1) throw InputError({name_}, "The table has no rows of data.");
  }

  std::unique_ptr<TableReader> open(const ReadOptions& options) const override {
    const auto next = [batches = batches_, at = std::size_t{0}](std::int64_t /*rows*/) mutable {
      return at < batches.size() ? batches[at++] : nullptr;
    };
    return open_arrow(name_, {schema_, rows_, next}, options);
  }

 private:
  std::string name_;
  std::shared_ptr<const ArrowSchema> schema_;
  std::vector<std::shared_ptr<const ArrowArray>> batches_;
  std::int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<TableReader> open_arrow(std::string name, ArrowBatches batches, const ReadOptions& options) {
  return std::make_unique<ArrowReader>(std::move(name), std::move(batches), options);
}

std::shared_ptr<const TableSource> arrow_source(std::string name, ArrowSchema* schema, ArrowArray* array) {
  const std::shared_ptr<const ArrowArray> batch = take_ownership(*array);
  return std::make_shared<const ArrowTableSource>(std::move(name), take_ownership(*schema), std::vector{batch});
}

std::shared_ptr<const TableSource> arrow_source(std::string name, ArrowArrayStream* stream) {
  const std::shared_ptr<ArrowArrayStream> own = take_ownership(*stream);
  if (own->release == nullptr) throw InputError({name}, "Its Arrow stream has been released already.");
  const auto check = [&](int error) {
    if (error == 0) return;
    const char* cause = own->get_last_error(own.get());
    throw InputError({name},
                     fmt::format("Its Arrow stream failed: {}", cause != nullptr ? cause : std::strerror(error)));
  };
  ArrowSchema given{};
  check(own->get_schema(own.get(), &given));
  const std::shared_ptr<const ArrowSchema> schema = take_ownership(given);
  std::vector<std::shared_ptr<const ArrowArray>> batches;
  for (;;) {
    ArrowArray batch{};
    check(own->get_next(own.get(), &batch));
    if (batch.release == nullptr) break;
    batches.push_back(take_ownership(batch));
  }
  return std::make_shared<const ArrowTableSource>(std::move(name), schema, std::move(batches));
}

}  // namespace lamina::tables

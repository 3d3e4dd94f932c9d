#include "api/table.h"

#include <filesystem>

#include "api/boundary.h"
#include "table/memory/joined.h"
#include "table/memory/memory.h"

using namespace lamina;
using namespace lamina::api;

namespace {

std::string name_or_default(const char* name) { return name != nullptr ? name : "table"; }

tables::StridedArray strided_array(const LaminaArray& array) {
  if (array.type != LAMINA_ARRAY_FLOAT32 && array.type != LAMINA_ARRAY_FLOAT64)
    throw InputError("The array's 'type' must be LAMINA_ARRAY_FLOAT32 or LAMINA_ARRAY_FLOAT64.");
  tables::StridedArray strided{.data = array.data,
                               .fp64 = array.type == LAMINA_ARRAY_FLOAT64,
                               .rows = array.rows,
                               .columns = array.columns,
                               .row_stride = array.row_stride,
                               .column_stride = array.column_stride,
                               .names = read_list(array.names)};
  if (array.row_stride == 0 && array.column_stride == 0) {
    strided.column_stride = strided.fp64 ? sizeof(double) : sizeof(float);
    // A count so large that this wraps around is refused with the array.
    __builtin_mul_overflow(array.columns, strided.column_stride, &strided.row_stride);
  }
  return strided;
}

}  // namespace

std::string LaminaTable::enter(const std::string& key, tables::MemoryTables& memory) const {
  if (!source) return path;
  memory[key] = source;
  return std::string(tables::memory_prefix) + key;
}

LaminaCode lamina_table_from_file(const char* path, LaminaTable** table) {
  return guarded(table, [&] {
    if (*required(path, "path") == '\0') throw InputError("The path is empty.");
    // Unlike the path as it is given, this cannot be taken for standard input or for a table in memory.
    return new LaminaTable{std::filesystem::absolute(path), nullptr};
  });
}

LaminaCode lamina_table_from_array(const char* name, const LaminaArray* array, LaminaTable** table) {
  return guarded(table, [&] {
    const LaminaArray given = read_sized(required(array, "array"), "LaminaArray");
    return new LaminaTable{"", tables::strided_source(name_or_default(name), strided_array(given))};
  });
}

LaminaCode lamina_table_from_arrow(const char* name, ArrowSchema* schema, ArrowArray* array, LaminaTable** table) {
  return guarded(table, [&] {
    return new LaminaTable{
        "", tables::arrow_source(name_or_default(name), required(schema, "schema"), required(array, "array"))};
  });
}

LaminaCode lamina_table_from_arrow_stream(const char* name, ArrowArrayStream* stream, LaminaTable** table) {
  return guarded(table, [&] {
    return new LaminaTable{"", tables::arrow_source(name_or_default(name), required(stream, "stream"))};
  });
}

LaminaCode lamina_table_join(const char* name, const LaminaTable* const* parts, int64_t count, LaminaTable** table) {
  return guarded(table, [&] {
    std::vector<std::shared_ptr<const tables::TableSource>> sources;
    for (std::int64_t i = 0; i < count; ++i) {
      const LaminaTable& part = *required(required(parts, "parts")[i], "parts[i]");
      if (!part.source) throw InputError({part.path}, "Only tables in memory can be joined, and this is a file.");
      sources.push_back(part.source);
    }
    return new LaminaTable{"", tables::joined_source(name_or_default(name), std::move(sources))};
  });
}

void lamina_table_free(LaminaTable* table) { delete table; }

#include "table/files/other_formats.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace lamina::tables {
namespace {

using namespace std::string_view_literals;

constexpr const char* convert = "Save the table as CSV or Parquet";

struct Signature {
  std::string_view start;
  const char* what;
  const char* advice = convert;
  /// A table's header could start alike, so the file must also hold bytes that text does not.
  bool is_word = false;
};

constexpr const char* pickle = "a Python pickle, which could run code when read";
constexpr const char* python_text = "Python's own notation, with single quotes, and not JSON";
constexpr const char* unpack = "Unpack it, or pack it with gzip";
constexpr const char* download = "Download the data file itself";

constexpr Signature signatures[] = {
    {"\x80\x02", pickle},
    {"\x80\x03", pickle},
    {"\x80\x04", pickle},
    {"\x80\x05", pickle},
    {"\x89HDF", "an HDF5 file"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook of the old kind, or one with a password", "Save it as .xlsx, without one"},
    {"SQLite format 3\0"sv, "an SQLite database"},
    {"Obj\x01", "an Avro file"},
    {"ORC", "an ORC file", convert, true},
    {"FEA1", "a Feather file of version 1", convert, true},
    {"PARE", "an encrypted Parquet file", convert, true},
    {"CDF", "a NetCDF file", convert, true},
    {"$FL", "an SPSS file", convert, true},
    {"<stata_dta>", "a Stata file"},
    {"r\x02\x01\0"sv, "a Stata file"},
    {"\0\0\0\0\0\0\0\0\0\0\0\0\xC2\xEA\x81\x60"sv, "a SAS file"},
    {"HEADER RECORD*******LIB", "a SAS transport file"},
    {"MATLAB 5.0 MAT", "a MATLAB file"},
    {"MATLAB 7.3 MAT", "a MATLAB file"},
    {"X\n\0\0\0"sv, "an R object"},
    {"RDX", "an R workspace", convert, true},
    {"%PDF-", "a PDF document"},
    {"\x89PNG", "a picture"},
    {"\xFF\xD8\xFF", "a picture"},
    {"RIFF", "sound or video", "Sound goes in data.train as {noisy, clean} or {clean, noise}", true},
    {"BZh", "compressed with bzip2", unpack, true},
    {"\xFD\x37zXZ", "compressed with xz", unpack},
    {"\x28\xB5\x2F\xFD", "compressed with Zstandard", unpack},
    {"\x04\x22\x4D\x18", "compressed with LZ4", unpack},
    {"7z\xBC\xAF", "a 7-Zip archive", unpack},
    {"Rar!\x1A", "a RAR archive", unpack},
    {"[\n", "JSON, but not a list of objects", "Write one object for each row"},
    {"[[", "JSON, but not a list of objects", "Write one object for each row"},
    {"[\"", "JSON, but not a list of objects", "Write one object for each row"},
    {"{'", python_text, "Write each row with json.dumps"},
    {"[{'", python_text, "Write the rows with json.dumps"},
    {"<table", "an HTML table"},
    {"<!DOCTYPE", "a web page", download},
    {"<!doctype", "a web page", download},
    {"<html", "a web page", download},
    {"<?xml", "XML"},
    {"version https://git-lfs", "a Git LFS pointer, not the data that it points to", "Run `git lfs pull`"},
};

constexpr std::size_t signature_bytes = 4096, tar_signature_offset = 257;

}  // namespace

void refuse_other_formats(const std::string& file, std::string_view bytes) {
  const auto refuse = [&](const char* what, const char* advice) {
    throw InputError({file},
                     fmt::format("This file is {}. {}. Lamina reads delimited text, Parquet, Arrow, .xlsx, JSON "
                                 "Lines, ARFF, LIBSVM, IDX, .npy and .npz.",
                                 what, advice));
  };
  bytes = bytes.substr(0, signature_bytes);
  const auto controls = std::ranges::count_if(bytes, [](unsigned char byte) { return byte > 0 && byte < '\t'; });
  for (const Signature& signature : signatures) {
    if (bytes.starts_with(signature.start) && (controls > 0 || !signature.is_word))
      refuse(signature.what, signature.advice);
  }
  if (bytes.find("\0ustar"sv) == tar_signature_offset - 1) refuse("a tar archive", "Unpack it");
  if (controls > std::ssize(bytes) / 100) refuse("not text", convert);
}

}  // namespace lamina::tables

#pragma once

#include <filesystem>
#include <vector>

#include "data/audio/spectra.h"

namespace lamina::audio {

/// The features of an ICSI Pfile. Its labels are not kept.
struct Pfile {
  int features = 0;
  std::vector<Spectra> sentences = {};
};

/// By its first bytes.
bool is_pfile(const std::filesystem::path& path);

Pfile read_pfile(const std::filesystem::path& path);
void write_pfile(const std::filesystem::path& path, const Pfile& pfile);

}  // namespace lamina::audio

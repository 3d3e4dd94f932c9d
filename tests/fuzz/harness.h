#pragma once

// A target takes any bytes the way that a command would. It may throw an InputError, and must not fail otherwise.

#include <filesystem>
#include <string>
#include <string_view>

#include "../built_ins.h"
#include "engine/engine.h"

namespace lamina::fuzz {

void try_config(std::string_view bytes);
void try_model(std::string_view bytes);
void try_checkpoint(std::string_view bytes);
void try_table(std::string_view bytes);
void try_workbook(std::string_view bytes);
void try_pfile(std::string_view bytes);
void try_cache(std::string_view bytes);

/// These change one place of a document and keep its syntax, which a change of bytes seldom does. They throw an
/// InputError where `bytes` is no such document.
std::string mutate_yaml(std::string_view bytes, unsigned seed);
std::string mutate_safetensors(std::string_view bytes, unsigned seed);
std::string mutate_cache(std::string_view bytes, unsigned seed);

/// The matrices and the description of a converted table. An InputError where its last line is not valid.
std::pair<std::string, std::string> split_cache(std::string_view bytes);
/// With a last line that fits.
std::string join_cache(const std::string& matrices, const std::string& description);

using test::cpu;
using test::registry;

/// The path of a file in `samples`.
std::string sample(const std::string& name);

/// This process's own folder, which also holds its cache.
const std::filesystem::path& scratch();

/// Writes a file there, and returns its path.
std::string put(const std::string& name, std::string_view bytes);

/// Reports a finding unless `holds`.
void require(bool holds, const std::string& claim);

/// Whether `action` ends without an InputError.
template <class Action> bool accepts(Action action) {
  try {
    action();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace lamina::fuzz

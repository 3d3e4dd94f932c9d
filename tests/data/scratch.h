#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/files.h"

namespace lamina {

/// A test with a folder of its own.
class ScratchTest : public testing::Test {
 protected:
  ScratchTest() : folder_(testing::TempDir() + "lamina-XXXXXX") { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~ScratchTest() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, std::string_view content) const {
    write_file(folder_ + "/" + name, content);
    return folder_ + "/" + name;
  }

 private:
  std::string folder_;
};

/// Whether `action` throws an InputError whose message has each of `parts`.
template <class Action> testing::AssertionResult refuses(Action action, std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const InputError& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) != std::string_view::npos) continue;
      return testing::AssertionFailure() << "'" << part << "' is not in: " << error.what();
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "It was accepted.";
}

}  // namespace lamina

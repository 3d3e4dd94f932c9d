#include "train/run_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "base/files.h"
#include "base/log.h"
#include "config/yaml.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

/// Also tells a run's own `config.yaml`, which may be replaced, from a user's file of that name.
constexpr std::string_view config_heading =
    "# Written by Lamina, with every choice filled in. Running it repeats the run.\n";

/// Returns whether the folder is new.
bool create_folder(const fs::path& path) {
  std::error_code error;
  const bool is_new = fs::create_directories(path, error);
  if (!error) return is_new;
  const std::string message = fmt::format("Cannot create the folder '{}': {}.", path.string(), error.message());
  if (error == std::errc::not_a_directory || error == std::errc::file_exists) throw InputError(message);
  throw RunError(message);
}

[[noreturn]] void refuse_to_replace(const fs::path& file) {
  throw InputError(fmt::format("A run would replace '{}', which Lamina did not write. Choose another {}.",
                               file.string(), option_name("out")));
}

}  // namespace

RunFolder::RunFolder(fs::path path, bool resume) : path_(std::move(path)) {
  create_folder(path_);
  try {
    lock();
    check_content(resume);
  } catch (...) {
    if (lock_ >= 0) close(lock_);
    throw;
  }
}

RunFolder::~RunFolder() {
  if (lock_ >= 0) close(lock_);
}

std::vector<fs::path> RunFolder::files_in(const fs::path& folder) {
  const RunFolder run(folder);
  return {run.checkpoint(), run.model(),  run.summary(),     run.metrics(),    run.report(),
          run.config(),     run.trials(), run.best_config(), run.out_of_fold()};
}

std::vector<fs::path> RunFolder::all_files_in(const fs::path& folder) {
  const RunFolder run(folder);
  std::vector<fs::path> files = files_in(folder);
  files.insert(files.end(), {run.lock_file(), run.events()});
  return files;
}

void RunFolder::lock() {
  // The kernel drops the lock however the process ends, so the file that stays behind blocks nothing.
  lock_ = open(lock_file().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0 || access(path_.c_str(), W_OK) != 0) {
    throw RunError(fmt::format("Cannot write to the folder '{}': {}.", path_.string(), std::strerror(errno)));
  }
  if (flock(lock_, LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK)
    throw InputError(fmt::format("Another process is writing the run folder '{}'.", path_.string()));
  warn(fmt::format("Cannot lock '{}': {}. See that no other run writes there.", path_.string(), std::strerror(errno)));
}

void RunFolder::check_content(bool resume) const {
  if (!fs::exists(checkpoint()) && fs::exists(config()) && !read_file(config()).starts_with(config_heading))
    refuse_to_replace(config());
  for (const fs::path& file : files_in(path_)) {
    if (!resume && fs::exists(file)) {
      throw InputError(
          fmt::format("The folder '{}' already holds a run ({} is there). Choose another {}, delete that run, or "
                      "add {} to go on with it.",
                      path_.string(), file.filename().string(), option_name("out"), option_name("resume")));
    }
  }
  // A run writes its config first, so without one these files are the user's own, and may be the run's data.
  if (!fs::exists(checkpoint()) && !fs::exists(config())) {
    for (const fs::path& file : files_in(path_)) {
      if (file != model() && fs::exists(file)) refuse_to_replace(file);
    }
  }
  if (!fs::exists(checkpoint()) && fs::exists(model())) {
    throw InputError(
        fmt::format("The folder '{}' holds a model but no checkpoint, so its run cannot be resumed. Choose another "
                    "{}; train.init_from can start that run from the model.",
                    path_.string(), option_name("out")));
  }
}

fs::path RunFolder::create_new(const fs::path& config_file) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
  const std::string name = fmt::format("runs/{}-{}", config_file.stem().string(), time.data());
  for (int attempt = 1;; ++attempt) {
    fs::path path = attempt == 1 ? name : fmt::format("{}-{}", name, attempt);
    if (create_folder(path)) return path;
  }
}

void RunFolder::write_config(const Value& config) const {
  write_file(this->config(), std::string(config_heading) + to_yaml(config));
}

}  // namespace lamina

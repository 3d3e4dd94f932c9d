#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/descriptor.h"

namespace lamina {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path, const Location& named_at) {
  return read_rest(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).number, path, named_at);
}

std::string read_rest(int descriptor, const fs::path& path, const Location& named_at) {
  const auto fail = [&] {
    throw InputError(named_at, fmt::format("Cannot read '{}': {}.", path.string(), std::strerror(errno)));
  };
  struct stat status {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) fail();
  // One byte more than a regular file holds, so that its end is seen without growing the buffer.
  std::string content(std::max<std::size_t>(status.st_size + 1, 4096), '\0');
  std::size_t filled = 0;
  while (true) {
    if (filled == content.size()) content.resize(2 * filled);
    const ssize_t count = read(descriptor, content.data() + filled, content.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) filled += count;
  }
  content.resize(filled);
  return content;
}

void write_file(const fs::path& path, std::string_view content) {
  NewFile file(path);
  file.append(content);
  file.commit();
}

void AppendFile::append(std::string_view bytes) {
  file_.append(bytes);
  if (!std::exchange(is_committed_, true)) file_.commit();
}

}  // namespace lamina

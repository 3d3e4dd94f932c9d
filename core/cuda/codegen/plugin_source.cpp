#include "cuda/codegen/plugin_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

namespace lamina {
namespace {

/// The macros that a source defines. A source may repeat the compiler's or the SDK's own macros for the host's sake, so
/// names with their prefixes are left out.
std::set<std::string> own_macros(std::string_view source) {
  std::set<std::string> names;
  std::istringstream lines{std::string(source)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    char mark = 0;
    std::string directive, name;
    if (!(words >> mark >> directive >> name) || mark != '#' || directive != "define") continue;
    name.erase(std::ranges::find_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }),
               name.end());
    if (!name.empty() && !name.starts_with("__") && !name.starts_with("LAMINA_")) names.insert(name);
  }
  return names;
}

}  // namespace

std::string sdk_includes() {
  std::string includes;
  for (const char* header : {"embedding", "general", "loss", "optimizer", "pointwise", "row"})
    includes += fmt::format("#include <lamina/{}.h>\n", header);
  return includes;
}

std::string plugin_source(const LaminaPlugin& plugin) {
  std::string_view text = plugin.source;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // The text sees the version that it was built with, and its macros reach neither other plugins nor the skeletons.
  std::string source = fmt::format("#define LAMINA_ABI_VERSION {}\n#line 1 \"{}\"\n{}\n#undef LAMINA_ABI_VERSION\n",
                                   plugin.abi_version, plugin.source_file, text);
  for (const std::string& name : own_macros(text)) source += "#undef " + name + "\n";
  return source;
}

}  // namespace lamina

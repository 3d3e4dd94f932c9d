#pragma once

#include <string>
#include <string_view>

namespace lamina::tables {

/// Refuses a file that no reader takes, with the format that it seems to have and a way to one that works.
void refuse_other_formats(const std::string& file, std::string_view bytes);

}  // namespace lamina::tables

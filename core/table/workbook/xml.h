#pragma once

#include <functional>
#include <string_view>

#include "table/file_bytes.h"

namespace lamina::tables {

/// The start of an XML element. Names are without their namespaces, which differ between the editions of a format.
struct XmlElement {
  std::string_view name;
  /// Names and values in turn, and then null.
  const char** attributes;

  /// Empty where it is absent.
  std::string_view operator[](std::string_view attribute) const;
};

/// `on_end` gets an element's name, and the text since the last tag.
void parse_xml(const FileBytes& file, const std::function<void(const XmlElement&)>& on_start,
               const std::function<void(std::string_view name, std::string_view text)>& on_end = {});

}  // namespace lamina::tables

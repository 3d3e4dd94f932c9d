#include "table/workbook/xml.h"

#include <expat.h>
#include <fmt/core.h>

#include <exception>
#include <memory>
#include <new>

namespace lamina::tables {
namespace {

std::string_view local_name(std::string_view name) { return name.substr(name.rfind(':') + 1); }

struct Parse {
  XML_Parser parser;
  const FileBytes& file;
  const std::function<void(const XmlElement&)>& on_start;
  const std::function<void(std::string_view, std::string_view)>& on_end;
  std::string text = {};
  std::exception_ptr error = {};
};

/// An exception must not pass through Expat, which is C.
template <class Work> void handle(void* data, Work work) {
  Parse& parse = *static_cast<Parse*>(data);
  try {
    if (!parse.error) work(parse);
  } catch (...) {
    parse.error = std::current_exception();
    XML_StopParser(parse.parser, XML_FALSE);
  }
}

void start_element(void* data, const char* name, const char** attributes) {
  handle(data, [&](Parse& parse) {
    parse.text.clear();
    parse.on_start({local_name(name), attributes});
  });
}

void end_element(void* data, const char* name) {
  handle(data, [&](Parse& parse) {
    if (parse.on_end) parse.on_end(local_name(name), parse.text);
    parse.text.clear();
  });
}

void add_text(void* data, const char* text, int length) {
  handle(data, [&](Parse& parse) { parse.text.append(text, length); });
}

void start_doctype(void* data, const char* /*name*/, const char* /*system*/, const char* /*id*/, int /*has_subset*/) {
  handle(data, [](Parse& parse) {
    throw InputError({parse.file.name()}, "It declares a document type, which no part of a workbook may.");
  });
}

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == attribute) return pair[1];
  }
  return "";
}

void parse_xml(const FileBytes& file, const std::function<void(const XmlElement&)>& on_start,
               const std::function<void(std::string_view, std::string_view)>& on_end) {
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  Parse parse{parser.get(), file, on_start, on_end};
  XML_SetUserData(parser.get(), &parse);
  XML_SetElementHandler(parser.get(), start_element, end_element);
  XML_SetCharacterDataHandler(parser.get(), add_text);
  XML_SetStartDoctypeDeclHandler(parser.get(), start_doctype);
  const BytePiece content = file.read();
  std::string_view rest = content.bytes;
  do {
    const std::string_view part = rest.substr(0, 1 << 24);
    rest.remove_prefix(part.size());
    if (XML_Parse(parser.get(), part.data(), static_cast<int>(part.size()), rest.empty()) == XML_STATUS_OK) continue;
    if (parse.error) std::rethrow_exception(parse.error);
    throw InputError({file.name()}, fmt::format("This part of the workbook is damaged: {}.",
                                                XML_ErrorString(XML_GetErrorCode(parser.get()))));
  } while (!rest.empty());
}

}  // namespace lamina::tables

#pragma once

#include <string>
#include <vector>

#include "report/text.h"

namespace lamina {

/// Markup. Text gets in only by being escaped, so a column's name can never become a tag.
class Html {
 public:
  struct Attribute {
    const char* name;
    std::string value;
  };

  Html() = default;
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}

  static Html element(const char* tag, const std::vector<Attribute>& attributes, const Html& content);
  static Html element(const char* tag, const Html& content) { return element(tag, std::vector<Attribute>(), content); }

  Html& operator+=(const Html& other);
  friend Html operator+(Html left, const Html& right) { return left += right; }

  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

Html section(const std::string& title, const Html& content);
/// A remark in small print.
Html note(const std::string& text);
Html table(const TextTable& rows);
/// A large figure, with a label above it and a remark below.
Html card(const std::string& label, const std::string& figure, const std::string& remark);
/// Cards or pictures side by side, as far as the window allows.
Html side_by_side(const Html& content);
/// The same for charts, which all get one size.
Html figures(const Html& charts);
/// Preformatted text, folded away under its title.
Html listing(const std::string& title, const std::string& text);

/// A whole document. It has no script, and loads nothing.
std::string page(const std::string& title, const std::string& subtitle, const Html& content);

}  // namespace lamina

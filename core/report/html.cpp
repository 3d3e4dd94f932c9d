#include "report/html.h"

#include <fmt/core.h>

#include <string_view>

#include "base/version.h"

namespace lamina {
namespace {

constexpr const char* style = R"(
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5d6879; --rule: #dfe4ea; --paper: #fff; --panel: #f5f7fa;
  --c0: #2563c9; --c1: #d9680f; --c2: #158a5b; --c3: #9245c4; --c4: #c43556; --c5: #7b8494; }
@media screen and (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --soft: #9aa5b5; --rule: #313a48; --paper: #14181f; --panel: #1c222c;
    --c0: #6ba3ff; --c1: #f5a058; --c2: #4cc796; --c3: #c590ee; --c4: #f07d97; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1020px;
  margin: 0 auto; padding: 32px 20px; overflow-wrap: anywhere; }
h1 { font-size: 27px; margin: 0; }
h2 { font-size: 18px; margin: 36px 0 12px; }
header p, .note, footer, .card span { color: var(--soft); }
header p { margin: 4px 0 22px; }
.note, footer, .card span, figcaption { font-size: 13px; }
footer { margin-top: 40px; }
.row { display: flex; flex-wrap: wrap; gap: 14px; }
.card { flex: 1 1 120px; background: var(--panel); border-radius: 8px; padding: 12px 16px; }
.card span, .card b { display: block; }
.card b { font-size: 26px; font-weight: 600; }
.scroll { overflow-x: auto; margin-bottom: 16px; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 5px 12px; text-align: left; border-bottom: 1px solid var(--rule); }
th { color: var(--soft); font-weight: 500; }
.number { text-align: right; white-space: nowrap; }
.matrix th, .matrix td { border: 1px solid var(--paper); text-align: center; min-width: 30px; padding: 6px 8px; }
.matrix tr > :first-child { text-align: right; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(380px, 100%), 1fr)); gap: 14px; }
.bars { display: grid; grid-template-columns: fit-content(35%) minmax(40px, 420px) max-content; gap: 4px 12px;
  align-items: center; font-size: 14px; font-variant-numeric: tabular-nums; }
.bars i { display: block; height: 12px; border-radius: 2px; background: var(--c0); }
figure { margin: 0; }
figcaption { padding-left: 12%; }
figcaption span { margin-right: 14px; white-space: nowrap; }
svg { width: 100%; height: auto; font-size: 12px; }
figure img { display: block; width: 100%; height: 150px; border-radius: 4px; }
.picture { flex: 1 1 240px; max-width: 640px; }
.picture figcaption { padding: 2px 0 10px; color: var(--soft); }
svg text { fill: var(--soft); }
@media (max-width: 480px) { svg { font-size: 15px; } td { white-space: nowrap; } }
svg .grid { stroke: var(--rule); }
summary { cursor: pointer; margin-top: 14px; color: var(--soft); }
pre { background: var(--panel); border-radius: 8px; padding: 14px; font-size: 13px; white-space: pre-wrap; }
pre.graph { white-space: pre; overflow-x: auto; line-height: 1.15; font-size: 14px; }
@media print { section { break-inside: avoid; } * { print-color-adjust: exact; } }
)";

}  // namespace

Html::Html(const std::string& text) {
  for (const char c : escape_controls(text)) {
    const bool is_special = c == '&' || c == '<' || c == '>' || c == '"' || c == '\'';
    if (is_special) {
      markup_ += fmt::format("&#{};", static_cast<int>(c));
    } else {
      markup_ += c;
    }
  }
}

Html Html::element(const char* tag, const std::vector<Attribute>& attributes, const Html& content) {
  Html html;
  html.markup_ = std::string("<") + tag;
  for (const Attribute& attribute : attributes) {
    if (!attribute.value.empty())
      html.markup_ += fmt::format(" {}=\"{}\"", attribute.name, Html(attribute.value).markup_);
  }
  html.markup_ += tag == std::string_view("img") ? ">" : fmt::format(">{}</{}>", content.markup_, tag);
  return html;
}

Html& Html::operator+=(const Html& other) {
  markup_ += other.markup_;
  return *this;
}

Html section(const std::string& title, const Html& content) {
  return Html::element("section", Html::element("h2", title) + content) + "\n";
}

Html note(const std::string& text) { return Html::element("p", {{"class", "note"}}, text); }

Html table(const TextTable& rows) {
  std::vector<std::string> classes;
  for (std::size_t column = 0; column < rows.front().size(); ++column)
    classes.emplace_back(is_numeric_column(rows, column) ? "number" : "");
  Html body;
  for (const std::vector<std::string>& row : rows) {
    Html cells;
    for (std::size_t column = 0; column < classes.size(); ++column) {
      cells += Html::element(&row == rows.data() ? "th" : "td", {{"class", classes[column]}},
                             column < row.size() ? row[column] : "");
    }
    body += Html::element("tr", cells) + "\n";
  }
  return Html::element("div", {{"class", "scroll"}}, Html::element("table", body));
}

Html card(const std::string& label, const std::string& figure, const std::string& remark) {
  return Html::element("div", {{"class", "card"}},
                       Html::element("span", label) + Html::element("b", figure) + Html::element("span", remark));
}

Html side_by_side(const Html& content) { return Html::element("div", {{"class", "row"}}, content); }

Html figures(const Html& charts) { return Html::element("div", {{"class", "charts"}}, charts); }

Html listing(const std::string& title, const std::string& text) {
  return Html::element("details", Html::element("summary", title) + Html::element("pre", text));
}

std::string page(const std::string& title, const std::string& subtitle, const Html& content) {
  const Html body = Html::element("header", Html::element("h1", title) + Html::element("p", subtitle)) + content +
                    Html::element("footer", fmt::format("Written by Lamina {}", version));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
{}<style>{}</style></head>
{}</html>
)",
                     Html::element("title", title).markup(), style, Html::element("body", body).markup());
}

}  // namespace lamina

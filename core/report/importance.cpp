#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/report.h"
#include "report/tables.h"

namespace lamina {
namespace {

constexpr std::size_t drawn_columns = 20;

}  // namespace

Html importance_section(const Results& results) {
  const Importance& importance = results.importance;
  if (importance.columns.empty() || !std::isfinite(importance.error)) return {};
  const std::size_t drawn = std::min(importance.columns.size(), drawn_columns);
  const double largest = importance.columns.front().mean;
  Html bars;
  for (const Importance::Column& column : std::span(importance.columns).first(drawn)) {
    const double length = largest > 0 ? 100 * std::max(column.mean, 0.0) / largest : 0;
    bars += Html::element("span", column.name) +
            Html::element("div", Html::element("i", {{"style", fmt::format("width:{:.1f}%", length)}}, "")) +
            Html::element("span", {{"class", "number"}},
                          aligned_text(column.mean, largest) + " ± " + aligned_text(column.spread, largest)) +
            "\n";
  }
  std::string remark = fmt::format(
      "The rise in {} from {} when a column is shuffled among {} {} rows, as the mean and the deviation of {} "
      "shuffles. Columns that tell the same can stand in for each other.",
      importance.metric, number_text(importance.error), count_text(importance.rows), headline_part(results.summary),
      importance.shuffles);
  if (drawn < importance.columns.size())
    remark += fmt::format(" runner explain lists all {} columns.", importance.columns.size());
  return section("Importance of the columns", Html::element("div", {{"class", "bars"}}, bars) + note(remark));
}

}  // namespace lamina

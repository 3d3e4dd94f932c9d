#include "prepare/inherit.h"

#include <algorithm>
#include <map>

namespace lamina::tables {
namespace {

struct Offer {
  int column;
  ColumnType type;
};

/// The columns that are features, or would be if they varied, by name.
std::map<std::string, Offer> offers_of(const Preprocessing& preprocessing) {
  std::map<std::string, Offer> offers;
  for (const Feature& feature : preprocessing.features)
    offers[preprocessing.columns[feature.column]] = {feature.column, feature.type};
  for (const int column : preprocessing.constant_columns)
    offers[preprocessing.columns[column]] = {column, ColumnType::number};
  return offers;
}

bool is_scaled(const Target& target) {
  return target.scaler.offset != 0 || target.scaler.divisor != 1 || !target.scaler.is_affine();
}

}  // namespace

bool inherit_preprocessing(Preprocessing& fitted, const Preprocessing& earlier, bool category_indices) {
  std::map<std::string, Offer> offers = offers_of(fitted);
  std::vector<Feature> features = earlier.features;
  for (Feature& feature : features) {
    const auto offer = offers.find(earlier.columns[feature.column]);
    if (offer == offers.end()) return false;
    const bool is_flag_here_too = feature.type == ColumnType::boolean && offer->second.type == ColumnType::number;
    if (offer->second.type != feature.type && !is_flag_here_too) return false;
    if (feature.type == ColumnType::category && feature.as_index != category_indices) return false;
    feature.column = offer->second.column;
    offers.erase(offer);
  }
  const std::map<std::string, Offer> known = offers_of(earlier);
  if (!std::ranges::all_of(offers, [&](const auto& offer) { return known.contains(offer.first); })) return false;

  fitted.features = std::move(features);
  fitted.statistics = earlier.statistics;
  fitted.constant_columns.clear();
  for (const auto& [name, offer] : offers) fitted.constant_columns.push_back(offer.column);
  // A single loss's last layer starts afresh if any of its targets has changed, while each of several keeps its own.
  const bool has_groups = !fitted.groups.empty() || !earlier.groups.empty();
  if (!has_groups && !std::ranges::equal(fitted.targets, earlier.targets, {}, &Target::name, &Target::name))
    return true;
  for (Target& target : fitted.targets) {
    const auto same = std::ranges::find(earlier.targets, target.name, &Target::name);
    if (same != earlier.targets.end() && is_scaled(target)) target.scaler = same->scaler;
  }
  return true;
}

}  // namespace lamina::tables

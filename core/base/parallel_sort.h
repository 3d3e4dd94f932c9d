#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/large_vector.h"
#include "base/parallel_ranges.h"

namespace lamina {

/// A sample sort: evenly spaced values give the bounds of buckets, the threads deal the values out to those, and each
/// bucket is then sorted alone. It takes a second copy of the values. The order of equal ones is unspecified, but does
/// not depend on the number of threads.
template <class T, class Less = std::less<>> void parallel_sort(std::vector<T>& values, Less less = {}) {
  constexpr std::int64_t buckets = 128, samples_in_bucket = 16, step = 1 << 14;
  const std::int64_t count = std::ssize(values);
  if (std::is_sorted(values.begin(), values.end(), less)) return;
  if (count < 4 * step) return std::sort(values.begin(), values.end(), less);

  std::vector<T> sample(buckets * samples_in_bucket);
  for (std::int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = values[i * count / std::ssize(sample)];
  std::sort(sample.begin(), sample.end(), less);
  const auto bucket_of = [&](const T& value) {
    std::int64_t bucket = 0;
    for (std::int64_t half = buckets / 2; half > 0; half /= 2)
      bucket += half * !less(value, sample[(bucket + half) * samples_in_bucket]);
    return static_cast<std::uint8_t>(bucket);
  };

  // For each range and bucket, first the number of its values, and then where the next of them goes.
  std::vector<std::array<std::int64_t, buckets>> places(range_count(count, step));
  std::vector<std::uint8_t> chosen = large_vector<std::uint8_t>(count);
  parallel_for_ranges(count, step, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) ++places[first / step][chosen[i] = bucket_of(values[i])];
  });
  std::int64_t next = 0;
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (auto& own : places) next += std::exchange(own[bucket], next);
  }
  std::vector<T> dealt = large_vector<T>(count);
  parallel_for_ranges(count, step, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) dealt[places[first / step][chosen[i]]++] = values[i];
  });
  const auto& ends = places.back();
  parallel_for(buckets, [&](std::int64_t bucket) {
    std::sort(dealt.begin() + (bucket == 0 ? 0 : ends[bucket - 1]), dealt.begin() + ends[bucket], less);
  });
  values = std::move(dealt);
}

}  // namespace lamina

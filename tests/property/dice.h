#pragma once

#include <cstdlib>
#include <initializer_list>
#include <random>

namespace lamina::test {

inline int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoi(text) : otherwise;
}

/// How many cases a property is tried on.
inline int case_count(int usual) { return usual * from_environment("LAMINA_PROPERTY_SCALE", 1); }

/// The random choices of one case. They follow from its number and the seed.
class Dice {
 public:
  explicit Dice(int number) {
    std::seed_seq seeds{from_environment("LAMINA_PROPERTY_SEED", 0), number};
    engine_.seed(seeds);
  }

  std::uint64_t bits() { return engine_(); }
  int between(int least, int most) { return least + static_cast<int>(bits() % (most - least + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }

  template <class Items> auto pick(const Items& items) { return std::data(items)[bits() % std::size(items)]; }
  template <class Item> Item pick(std::initializer_list<Item> items) { return items.begin()[bits() % items.size()]; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace lamina::test

#pragma once

#include <lamina/random.h>

namespace lamina {

/// Fills `values` [rows, width] with what Random::uniform or Random::normal gives for each element.
template <class S> void fill_noise(const Random& random, bool is_normal, int first_row, int rows, int width, S* values);

}  // namespace lamina

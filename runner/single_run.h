#pragma once

#include "setup.h"

namespace lamina {

/// Trains one model into a run folder, or goes on from the folder's checkpoint. Prints the result, and returns the exit
/// code.
int train_single(Setup& setup, const Arguments& arguments);

}  // namespace lamina

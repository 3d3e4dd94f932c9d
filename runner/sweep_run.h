#pragma once

#include "setup.h"

namespace lamina {

/// Runs the config's sweep into a run folder, or goes on from the folder's checkpoint. Prints the result, and returns
/// the exit code.
int train_sweep(Setup& setup, const Arguments& arguments);

}  // namespace lamina

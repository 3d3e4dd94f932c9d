#pragma once

namespace lamina {

enum class UpdateRule { sgd, sgd_nesterov, sgd_delta, adam, adamw, lion, rmsprop };

}  // namespace lamina

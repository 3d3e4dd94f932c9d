#include "export/graph.h"

namespace lamina {

std::string to_onnx(const Graph& /*graph*/) {
  throw InputError("This build cannot write ONNX files. Install libonnx-dev and libprotobuf-dev, and build again.");
}

}  // namespace lamina

// ONNX's headers need the definitions that libonnx itself was built with.
#define ONNX_NAMESPACE onnx
#define ONNX_ML 1

#include <onnx/onnx_pb.h>

#include <limits>
#include <map>

#include "base/version.h"
#include "export/graph.h"

namespace lamina {
namespace {

constexpr int ir_version = 8;
constexpr int opset = 17;
constexpr int ml_opset = 2;
constexpr const char* ml_domain = "ai.onnx.ml";

void fill(onnx::AttributeProto& attribute, std::int64_t number) {
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(number);
}

void fill(onnx::AttributeProto& attribute, const std::vector<std::int64_t>& numbers) {
  attribute.set_type(onnx::AttributeProto::INTS);
  attribute.mutable_ints()->Add(numbers.begin(), numbers.end());
}

void fill(onnx::AttributeProto& attribute, const std::vector<float>& numbers) {
  attribute.set_type(onnx::AttributeProto::FLOATS);
  attribute.mutable_floats()->Add(numbers.begin(), numbers.end());
}

void fill(onnx::AttributeProto& attribute, const std::vector<std::string>& texts) {
  attribute.set_type(onnx::AttributeProto::STRINGS);
  for (const std::string& text : texts) attribute.add_strings(text);
}

class Writer {
 public:
  explicit Writer(const Graph& graph) {
    model_.set_ir_version(ir_version);
    model_.set_producer_name("Lamina");
    model_.set_producer_version(version);
    model_.add_opset_import()->set_version(opset);
    onnx::GraphProto& proto = *model_.mutable_graph();
    proto.set_name("model");
    for (const Graph::Port& port : graph.inputs()) add_port(port, *proto.add_input());
    for (const Graph::Port& port : graph.outputs()) add_port(port, *proto.add_output());
    const std::vector<bool> needed = graph.needed();
    for (const Graph::Constant& constant : graph.constants()) {
      if (needed[constant.value]) add_constant(constant, *proto.add_initializer());
    }
    for (const Graph::Node& node : graph.nodes()) {
      if (needed[node.value]) add_node(node, *proto.add_node());
    }
  }

  std::string bytes() const {
    if (model_.ByteSizeLong() > static_cast<std::size_t>(std::numeric_limits<int>::max())) {
      throw InputError("The model is larger than the 2 GiB that an ONNX file can hold.");
    }
    return model_.SerializeAsString();
  }

 private:
  std::string name_of(int value) const {
    return port_names_.contains(value) ? port_names_.at(value) : "v" + std::to_string(value);
  }

  /// The names of its columns go into the file's metadata, as a JSON list under the port's name.
  void add_port(const Graph::Port& port, onnx::ValueInfoProto& info) {
    port_names_[port.value] = port.name;
    info.set_name(port.name);
    onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(static_cast<int>(port.type));
    tensor.mutable_shape()->add_dim()->set_dim_param(port.rows);
    tensor.mutable_shape()->add_dim()->set_dim_value(std::ssize(port.columns));
    onnx::StringStringEntryProto& entry = *model_.add_metadata_props();
    entry.set_key(port.name);
    entry.set_value(to_json(value_list(port.columns)));
  }

  void add_constant(const Graph::Constant& constant, onnx::TensorProto& tensor) const {
    tensor.set_name(name_of(constant.value));
    tensor.set_data_type(static_cast<int>(constant.type));
    for (const std::int64_t extent : constant.shape) tensor.add_dims(extent);
    tensor.set_raw_data(constant.bytes);
  }

  void add_node(const Graph::Node& node, onnx::NodeProto& proto) {
    proto.set_op_type(node.op);
    proto.add_output(name_of(node.value));
    for (const int input : node.inputs) proto.add_input(name_of(input));
    for (const auto& [name, content] : node.attributes) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(name);
      std::visit([&](const auto& held) { fill(attribute, held); }, content);
    }
    if (!node.body.empty()) add_body(node, *proto.add_attribute());
    if (!node.is_ml) return;
    proto.set_domain(ml_domain);
    if (model_.opset_import_size() > 1) return;
    onnx::OperatorSetIdProto& import = *model_.add_opset_import();
    import.set_domain(ml_domain);
    import.set_version(ml_opset);
  }

  void add_body(const Graph::Node& scan, onnx::AttributeProto& attribute) {
    attribute.set_name("body");
    attribute.set_type(onnx::AttributeProto::GRAPH);
    onnx::GraphProto& body = *attribute.mutable_g();
    body.set_name("step_" + name_of(scan.value));
    const auto declare = [&](int value, onnx::ValueInfoProto& info) {
      info.set_name(name_of(value));
      info.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(Graph::Type::float64));
    };
    for (const int input : scan.body_inputs) declare(input, *body.add_input());
    for (const Graph::Node& node : scan.body) add_node(node, *body.add_node());
    declare(scan.body.back().value, *body.add_output());
  }

  onnx::ModelProto model_;
  std::map<int, std::string> port_names_;
};

}  // namespace

std::string to_onnx(const Graph& graph) { return Writer(graph).bytes(); }

}  // namespace lamina

#include "engine/general_pass.h"

#include "engine/portable/streams.h"
#include "model/instance.h"

namespace lamina {

void run_general_pass(const Model& model, const Plan& plan, const TensorLayout& layout, const Stage& stage,
                      bool backward, const GeneralViews& views, LaminaPass pass) {
  const Layer& layer = model.layers[stage.layer];
  // The thread keeps these, so that predicting a row allocates nothing.
  thread_local std::vector<LaminaView> tensors;
  thread_local std::vector<LaminaView> gradients;
  thread_local std::vector<std::int64_t> member_strides;
  tensors.clear();
  gradients.clear();
  member_strides.clear();
  for (const int tensor : layer.tensors) {
    member_strides.push_back(layout.places[tensor].member_size());
    tensors.push_back(views.tensor(tensor));
    gradients.push_back(backward ? views.gradient(tensor) : LaminaView{});
  }
  pass.size = LAMINA_SIZE_THROUGH(LaminaPass, member_strides);
  pass.member_strides = member_strides.data();
  pass.rows *= layer.members;
  pass.total_rows *= layer.members;
  pass.first_row *= layer.members;
  pass.dtype = plan.real == Element::f64 ? LAMINA_FLOAT64 : LAMINA_FLOAT32;
  pass.mode = plan.training && !layer.frozen ? LAMINA_MODE_TRAINING : LAMINA_MODE_INFERENCE;
  if (!backward || layer.has(LAMINA_TRAIT_BACKWARD_NEEDS_INPUT)) pass.input = views.buffer(stage.input);
  if (!backward || layer.has(LAMINA_TRAIT_BACKWARD_NEEDS_OUTPUT)) pass.output = views.buffer(stage.output);
  if (backward) {
    pass.output_gradient = views.buffer(stage.output_gradients[0]);
    pass.input_gradient = views.buffer(stage.input_gradient);
  }
  pass.workspace = views.buffer(stage.workspace);
  pass.tensors = tensors.data();
  pass.gradients = gradients.data();
  pass.noise_stream = noise_stream(stage.layer);
  const LaminaPlugin& abi = *layer.plugin.abi;
  expect_success(layer, (backward ? abi.backward : abi.forward)(layer.instance.get(), &pass));
}

}  // namespace lamina

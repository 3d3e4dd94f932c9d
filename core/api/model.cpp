#include "api/model.h"

#include "api/context.h"
#include "api/table.h"
#include "base/files.h"
#include "base/new_file.h"
#include "config/yaml.h"
#include "export/export.h"
#include "learner/training.h"
#include "model/safetensors.h"
#include "prepare/prediction.h"

using namespace lamina;
using namespace lamina::api;

namespace {

TrainingRequest training_request(const LaminaContext& context, const LaminaTrainOptions& options) {
  TrainingRequest request{.setup = {.plugins = context.plugin_libraries(), .device = context.device()},
                          .resume = options.resume != 0};
  SetupRequest& setup = request.setup;
  if (options.out != nullptr) request.out = options.out;
  if (options.config_file != nullptr && options.config != nullptr)
    throw InputError("Give either 'config_file' or 'config', and not both.");
  if (options.config_file != nullptr) {
    setup.config_file = options.config_file;
  } else if (options.config != nullptr || !request.resume) {
    setup.config = parse_yaml(options.config != nullptr ? options.config : "{}", "config");
  }
  setup.settings = read_list(options.settings);
  const auto enter = [&](const std::string& key, const LaminaTable* table) {
    if (table != nullptr) setup.settings.push_back("data." + key + "=" + to_yaml_line(table->enter(key, setup.tables)));
  };
  enter("train", options.train);
  enter("validation", options.validation);
  enter("test", options.test);
  return request;
}

}  // namespace

LaminaModel::LaminaModel(ModelFile file, std::string summary, std::string report)
    : file_(std::make_shared<const ModelFile>(std::move(file))),
      summary_(std::move(summary)),
      report_(std::move(report)) {
  std::vector<std::string> names, types, targets;
  for (const RawInput& input : raw_inputs(*file_)) {
    names.push_back(input.name);
    types.emplace_back(type_name(input.type));
    lows_.push_back(input.low);
    highs_.push_back(input.high);
  }
  const TrainedModel& first = file_->members.front();
  const Preprocessing& preprocessing = first.preprocessing;
  for (const int column : preprocessing.target_columns) targets.push_back(preprocessing.columns[column]);
  // A model of sound has no columns, and so neither inputs nor outputs that have names.
  std::vector<std::string> outputs;
  if (!preprocessing.columns.empty()) outputs = output_names(preprocessing, first.model->outputs_per_target);
  const std::optional<std::size_t> positive = preprocessing.positive_class();
  info_ = {.size = sizeof info_,
           .task = task_name(preprocessing.task),
           .input_count = std::ssize(names),
           .input_names = keep(names),
           .input_types = keep(types),
           .input_lows = lows_.data(),
           .input_highs = highs_.data(),
           .output_count = std::ssize(outputs),
           .output_names = keep(outputs),
           .target_names = keep(targets),
           .classes = keep(preprocessing.classes),
           .summary = summary_.empty() ? nullptr : summary_.c_str(),
           .report = report_.empty() ? nullptr : report_.c_str(),
           .positive = positive ? static_cast<std::int64_t>(*positive) : -1,
           .threshold = preprocessing.decision.threshold.value_or(NAN)};
}

const char* const* LaminaModel::keep(std::vector<std::string> texts) {
  return lists_.emplace_back(std::move(texts)).data();
}

LaminaCode lamina_train(LaminaContext* context, const LaminaTrainOptions* options, LaminaModel** model) {
  return guarded(model, [&] {
    const LaminaContext::Call call(context);
    const LaminaTrainOptions given = read_sized(required(options, "options"), "LaminaTrainOptions");
    TrainingResult result = train(training_request(*context, given)).value();
    return new LaminaModel(std::move(result.model), to_json(result.summary), std::move(result.report));
  });
}

LaminaCode lamina_model_load(LaminaContext* context, const char* path, LaminaModel** model) {
  return guarded(model, [&] {
    const LaminaContext::Call call(context);
    return new LaminaModel(load_model(required(path, "path"), context->load_plugins()));
  });
}

LaminaCode lamina_model_save(const LaminaModel* model, const char* path) {
  return guarded([&] {
    check_output(required(path, "path"));
    save_model(path, *required(model, "model")->file());
  });
}

LaminaCode lamina_model_from_bytes(LaminaContext* context, const void* bytes, size_t size, LaminaModel** model) {
  return guarded(model, [&] {
    const LaminaContext::Call call(context);
    const TensorFile file(Location{"bytes"}, std::string(static_cast<const char*>(required(bytes, "bytes")), size));
    return new LaminaModel(load_model(file, context->load_plugins()));
  });
}

LaminaCode lamina_model_to_bytes(const LaminaModel* model, void** bytes, size_t* size) {
  return guarded(bytes, [&] {
    const std::string content = serialize(*required(model, "model")->file());
    *required(size, "size") = content.size();
    return hand_over(content);
  });
}

LaminaCode lamina_model_export_onnx(const LaminaModel* model, const char* path) {
  return guarded([&] {
    check_output(required(path, "path"));
    write_file(path, to_onnx(export_graph(*required(model, "model")->file())));
  });
}

void lamina_model_free(LaminaModel* model) { delete model; }

const LaminaModelInfo* lamina_model_info(const LaminaModel* model) {
  return model != nullptr ? &model->info() : nullptr;
}

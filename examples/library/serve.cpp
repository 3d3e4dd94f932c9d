// Answers requests from several threads that share one model. Each line of standard input is a request, with the
// model's inputs between commas, and gets a line of outputs.
//
//   echo 1.5,0.2 | ./serve wave.safetensors
#include <lamina/lamina.h>

#include <atomic>
#include <iostream>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int thread_count = 8;

using Model = std::unique_ptr<LaminaModel, decltype(&lamina_model_free)>;

/// Null where the model cannot be loaded. It outlives the context that loads it.
Model load(const char* path) {
  LaminaContext* context = nullptr;
  LaminaModel* model = nullptr;
  if (lamina_context_create(nullptr, &context) == LAMINA_OK) lamina_model_load(context, path, &model);
  lamina_context_free(context);
  return {model, lamina_model_free};
}

std::string answer(const LaminaModel* model, const std::string& request) {
  std::vector<std::string> texts;
  std::istringstream line(request + ",");
  for (std::string text; std::getline(line, text, ',');) texts.push_back(text);
  std::vector<LaminaCell> cells;
  for (const std::string& text : texts) cells.push_back({0, text.c_str()});

  const std::int64_t output_count = lamina_model_info(model)->output_count;
  std::vector<double> outputs(output_count);
  // A wrong request gets its message, which is this thread's own, and harms no other.
  if (lamina_predict_row(model, cells.data(), static_cast<std::int64_t>(cells.size()), outputs.data(), output_count) !=
      LAMINA_OK) {
    return std::string("Error: ") + lamina_last_error();
  }
  std::ostringstream reply;
  for (std::size_t i = 0; i < outputs.size(); ++i) reply << (i > 0 ? "," : "") << outputs[i];
  return reply.str();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: " << argv[0] << " MODEL_FILE < REQUESTS\n";
    return 2;
  }
  const Model model = load(argv[1]);
  if (!model) {
    std::cerr << "Error: " << lamina_last_error() << '\n';
    return 2;
  }
  std::vector<std::string> requests;
  for (std::string line; std::getline(std::cin, line);) requests.push_back(line);

  std::vector<std::string> replies(requests.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::thread> threads;
  for (int i = 0; i < thread_count; ++i) {
    threads.emplace_back([&] {
      for (std::size_t own = next++; own < requests.size(); own = next++)
        replies[own] = answer(model.get(), requests[own]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::string& reply : replies) std::cout << reply << '\n';
  return 0;
}

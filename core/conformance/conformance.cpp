#include "conformance/conformance.h"

#include "conformance/checks.h"

namespace lamina {

std::vector<CheckResult> check_plugin(const Plugin& plugin, const Registry& registry, Device* gpu,
                                      const std::function<void(const std::string&)>& announce) {
  using namespace conformance;
  using Status = CheckResult::Status;
  std::vector<CheckResult> results;
  /// `needs` are the checks without which this one would be unsafe, or would only repeat their fault.
  const auto run = [&](const char* name, const std::vector<std::size_t>& needs, const std::function<void()>& check) {
    CheckResult result{name};
    try {
      for (const std::size_t need : needs) {
        if (results[need].status == Status::failed) throw Skipped("The check of " + results[need].name + " failed.");
      }
      announce(name);
      check();
    } catch (const Skipped& reason) {
      result = {name, Status::skipped, reason.what()};
    } catch (const std::runtime_error& fault) {
      result = {name, Status::failed, fault.what()};
    }
    results.push_back(result);
    return results.size() - 1;
  };

  if (plugin.is_optimizer()) {
    const auto zeros = run("unused weights", {}, [&] { check_unused_weights(plugin, registry); });
    run("descent", {}, [&] { check_descent(plugin, registry); });
    run("extreme inputs", {}, [&] { check_tiny_gradients(plugin, registry); });
    const auto compiles = run("GPU compilation", {}, [&] { check_gpu_compilation(plugin, registry); });
    run("GPU against CPU", {zeros, compiles}, [&] { check_gpu_against_cpu(plugin, registry, gpu); });
    return results;
  }
  const auto guards = run("guard bands", {}, [&] { check_guard_bands(plugin); });
  const auto shapes = run("odd shapes", {guards}, [&] { check_odd_shapes(plugin); });
  run("gradients", {guards, shapes}, [&] {
    check_gradients(plugin);
    check_model_gradients(plugin, registry);
  });
  run("extreme inputs", {guards, shapes}, [&] { check_extreme_inputs(plugin); });
  run("isolation between trials", {guards, shapes}, [&] { check_isolation(plugin); });
  run("fused against unfused", {guards, shapes}, [&] { check_fusion(plugin, registry); });
  const auto compiles = run("GPU compilation", {guards}, [&] { check_gpu_compilation(plugin, registry); });
  run("GPU against CPU", {guards, shapes, compiles}, [&] { check_gpu_against_cpu(plugin, registry, gpu); });
  return results;
}

}  // namespace lamina

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "commands.h"
#include "conformance/conformance.h"
#include "flags.h"
#include "output.h"
#include "report/text.h"

namespace lamina {
namespace {

using Status = CheckResult::Status;

std::array<char, 512> crash_message;

void report_crash(int /*signal*/) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, crash_message.data(), std::strlen(crash_message.data()));
  _exit(1);
}

/// A plugin runs inside this process, so its crash can only be reported on the way out.
void blame_crashes_on(const Plugin& plugin, const std::string& check) {
  std::snprintf(crash_message.data(), crash_message.size(),
                "Error: %s crashed in the check of %s. Look for an access far out of bounds, or to an empty view.\n",
                plugin.spec.type.c_str(), check.c_str());
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) std::signal(signal, report_crash);
}

const char* status_text(Status status) {
  return status == Status::passed ? "passed" : status == Status::failed ? "failed" : "skipped";
}

Value record(const Plugin& plugin, const std::vector<CheckResult>& results) {
  Value checks = Value::list();
  for (const CheckResult& result : results) {
    checks.push_back(
        Value::map({{"name", result.name}, {"status", status_text(result.status)}, {"detail", result.detail}}));
  }
  return Value::map({{"name", plugin.spec.type}, {"kind", plugin.kind}, {"checks", checks}});
}

void show(const Plugin& plugin, const std::vector<CheckResult>& results) {
  print(fmt::format("{} ({})\n", plugin.spec.type, plugin.kind));
  for (const CheckResult& result : results) {
    print(fmt::format("  {:<8} {}{}{}\n", result.status == Status::failed ? "FAILED" : status_text(result.status),
                      result.name, result.detail.empty() ? "" : ": ", result.detail));
  }
}

int plugins_check(const Arguments& arguments) {
  DeviceChoice choice(device_request(arguments));
  const std::vector<std::string> others = arguments.all("--plugin");
  std::vector<std::filesystem::path> libraries(others.begin(), others.end());
  libraries.emplace_back(arguments.text("LIBRARY"));
  const std::vector<Plugin> plugins = load_library(libraries.back());
  if (plugins.empty()) throw InputError({libraries.back().string()}, "This library defines no plugin.");
  const Registry registry(libraries);
  Device* gpu = choice.get().id() == "cpu" ? nullptr : &choice.get();

  Value records = Value::list();
  std::int64_t failures = 0;
  for (const Plugin& plugin : plugins) {
    const auto results =
        check_plugin(plugin, registry, gpu, [&](const std::string& check) { blame_crashes_on(plugin, check); });
    failures += std::ranges::count(results, Status::failed, &CheckResult::status);
    records.push_back(record(plugin, results));
    if (!arguments.has("--json")) show(plugin, results);
  }
  if (arguments.has("--json")) {
    print_json(Value::map({{"passed", failures == 0}, {"plugins", records}}));
  } else {
    print(failures == 0 ? "No check failed.\n" : counted_text(failures, "check") + " failed.\n");
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace

Command plugins_check_command() {
  return {"plugins check",
          "Run the conformance checks on a plugin library",
          {{"LIBRARY", "", "The library to check", Flag::Count::required}, device_flag()},
          plugins_check};
}

}  // namespace lamina

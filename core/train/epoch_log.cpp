#include "train/epoch_log.h"

#include <fmt/core.h>

#include <array>

#include "train/tensorboard.h"

namespace lamina {

EpochLog::EpochLog(const RunFolder& folder, const Recipe& recipe)
    : steps_per_epoch_(recipe.steps_per_epoch), monitored_(recipe.monitor.metric), metrics_(folder.metrics()) {
  if (!recipe.writes_tensorboard) return;
  events_.emplace(folder.events());
  events_->append(tensorboard_header());
}

void EpochLog::update(const TrialProgress& progress) {
  std::string lines, events;
  while (epochs_written_ < progress.epochs()) {
    const EpochRecord& record = progress.history[epochs_written_];
    const std::int64_t epoch = ++epochs_written_;
    lines += fmt::format(R"({{"epoch":{},"steps":{},"lr":{},"train":{{"loss":{}}})", epoch, epoch * steps_per_epoch_,
                         record.lr, record.train_loss);
    const std::string monitored =
        monitored_.empty() ? "" : fmt::format(R"(,"{}":{})", monitored_, to_json(record.monitored));
    if (record.was_validated())
      lines += fmt::format(R"(,"validation":{{"loss":{}{}}})", record.validation_loss, monitored);
    lines += "}\n";
    if (!events_) continue;
    const std::array<Scalar, 3> scalars = {
        {{"lr", record.lr}, {"loss/train", record.train_loss}, {"loss/validation", record.validation_loss}}};
    events += tensorboard_event(epoch, std::span(scalars).first(record.was_validated() ? 3 : 2));
  }
  metrics_.append(lines);
  if (events_) events_->append(events);
}

}  // namespace lamina

#include "cuda/device_chunks.h"

#include <algorithm>

#include "cuda/device_samples.h"
#include "cuda/device_work.h"

namespace lamina {
namespace {

/// One is on its way to the device while the readers fill the others.
constexpr int pinned_slots = 3;
constexpr std::int64_t label_bytes = sizeof(std::int32_t);
constexpr std::int64_t double_bytes = sizeof(double);

std::int64_t staging_row_bytes(const SampleForm& form) {
  return std::max(std::max(form.inputs, form.targets) * form.number_bytes(), double_bytes);
}

}  // namespace

DeviceChunks::DeviceChunks(const Samples& samples, const ChunkOrder& order, const Model& model, const Plan& plan,
                           const Stream& training)
    : store_(samples.store),
      order_(order),
      model_(model),
      input_element_(input_element(plan)),
      real_(plan.real),
      capacity_(order.most_rows()),
      training_(training),
      slots_(pin_slots()),
      feed_(*store_, order_, slots_) {
  const SampleForm& form = store_->form;
  const std::int64_t rows = std::ssize(places_) * capacity_;
  staging_ = {capacity_ * staging_row_bytes(form), copying_};
  inputs_ = {rows * padded(form.inputs) * size_of(input_element_), copying_};
  if (form.targets > 0) targets_ = {rows * padded(form.targets) * size_of(real_), copying_};
  if (form.targets == 0) labels_ = {rows * label_bytes, copying_};
  if (form.has_weights) weights_ = {rows * size_of(real_), copying_};
  if (form.has_weights || !model.heads.front().class_weights.empty()) {
    shares_ = {rows * double_bytes, copying_};
    host_shares_ = allocate_pinned(capacity_ * double_bytes);
  }
  copying_.wait();
}

DeviceChunks::~DeviceChunks() {
  cudaStreamSynchronize(training_);
  cudaStreamSynchronize(copying_);
}

std::int64_t DeviceChunks::bytes_needed(const SampleForm& form, const ChunkOrder& order, const Plan& plan) {
  const std::int64_t row = std::int64_t{padded(form.inputs)} * size_of(input_element(plan)) +
                           std::int64_t{padded(form.targets)} * size_of(plan.real) + label_bytes + 2 * double_bytes;
  return order.most_rows() * (2 * row + staging_row_bytes(form));
}

std::vector<SampleBuffers> DeviceChunks::pin_slots() {
  const SampleForm& form = store_->form;
  const auto pin = [&](std::int64_t row_bytes) {
    return pinned_.emplace_back(allocate_pinned(capacity_ * row_bytes)).get();
  };
  std::vector<SampleBuffers> slots(pinned_slots);
  for (SampleBuffers& slot : slots) {
    slot.inputs = static_cast<std::byte*>(pin(form.inputs * form.number_bytes()));
    if (form.targets > 0) slot.targets = static_cast<std::byte*>(pin(form.targets * form.number_bytes()));
    if (form.targets == 0) slot.labels = static_cast<std::int32_t*>(pin(label_bytes));
    if (form.has_weights) slot.weights = static_cast<double*>(pin(double_bytes));
  }
  return slots;
}

SampleViews DeviceChunks::views() const {
  SampleViews views{};
  views.matrix = inputs_.as();
  views.count = static_cast<int>(std::ssize(places_) * capacity_);
  if (const int width = store_->form.targets; width > 0) views.targets = {targets_.as(), nullptr, width, padded(width)};
  views.labels = labels_.as<int>();
  views.weights = weights_.as();
  return views;
}

int DeviceChunks::begin(std::int64_t chunk) {
  upload(chunk);
  place_of(chunk).filled.hold_back(training_);
  return static_cast<int>(first_row(chunk));
}

void DeviceChunks::end(std::int64_t chunk) {
  place_of(chunk).used.record(training_);
  upload(chunk + 1);
}

void DeviceChunks::upload(std::int64_t chunk) {
  Place& place = place_of(chunk);
  if (place.chunk == chunk) return;
  // Taking a chunk hands the slot of the one before back to the readers, so its copy must be over.
  copying_.wait();
  const SampleBuffers& host = slots_[feed_.take(chunk)];
  const SampleForm& form = store_->form;
  const RowRange rows{first_row(chunk), order_.rows(chunk)};
  const Element stored = form.fp64 ? Element::f64 : Element::f32;
  place.used.hold_back(copying_);
  upload_matrix(host.inputs, stored, rows, form.inputs, inputs_, input_element_, padded(form.inputs));
  if (form.targets > 0) upload_matrix(host.targets, stored, rows, form.targets, targets_, real_, padded(form.targets));
  if (form.targets == 0) labels_.write(rows.first * label_bytes, host.labels, rows.count * label_bytes);
  if (form.has_weights) upload_matrix(host.weights, Element::f64, rows, 1, weights_, real_, 1);
  if (auto* shares = static_cast<double*>(host_shares_.get())) {
    for (std::int64_t i = 0; i < rows.count; ++i)
      shares[i] = sample_share(model_.heads.front(), host.weights, host.labels, i);
    shares_.write(rows.first * double_bytes, shares, rows.count * double_bytes);
  }
  place.filled.record(copying_);
  place.chunk = chunk;
}

void DeviceChunks::upload_matrix(const void* values, Element stored, RowRange rows, int width, const DeviceMemory& to,
                                 Element element, int stride) {
  staging_.write(0, values, rows.count * width * size_of(stored));
  convert({{staging_.as(), 0, width}, stored}, {{to.as() + rows.first * stride * size_of(element), 0, stride}, element},
          1, rows.count, width, copying_);
}

}  // namespace lamina

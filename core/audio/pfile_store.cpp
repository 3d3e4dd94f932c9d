#include "audio/pfile_store.h"

#include <fmt/core.h>

#include "table/files/shards.h"
#include "table/table.h"

namespace lamina::audio {
namespace {

/// The sentences are summed in this many parts, so that the sums do not depend on the number of threads.
constexpr std::int64_t lanes = 16;
constexpr std::int64_t excerpt_sentences = 16;
constexpr std::int64_t frames_at_once = 1024;

/// Calls `visit(lane, i)` for each i below `count`, in order within a lane.
template <class Visit> void for_each_in_lanes(std::int64_t count, Visit visit) {
  tables::parallel_for_ordered(lanes, [&](std::int64_t lane) {
    for (std::int64_t i = count * lane / lanes; i < count * (lane + 1) / lanes; ++i) visit(lane, i);
  });
}

}  // namespace

StoredCorpus::StoredCorpus(const Value& files) {
  const OptionSpec keys[] = {{.name = "noisy", .type = OptionType::any, .required = true},
                             {.name = "clean", .type = OptionType::any, .required = true}};
  resolve_options(files, keys, "a pair of Pfiles");
  const std::vector<Value> noisy = tables::shard_paths(files.at("noisy"));
  const std::vector<Value> clean = tables::shard_paths(files.at("clean"));
  if (noisy.size() != clean.size()) {
    throw InputError(files.location,
                     fmt::format("There are {} noisy shards, and {} clean ones. They pair off in order.", noisy.size(),
                                 clean.size()));
  }
  for (std::size_t i = 0; i < noisy.size(); ++i) {
    const Pfile& ours = *files_.emplace_back(std::make_unique<const Pfile>(noisy[i].text()));
    const Pfile& theirs = *files_.emplace_back(std::make_unique<const Pfile>(clean[i].text()));
    require_same_shape(ours, theirs);
    if (ours.features() != bins()) {
      throw InputError({noisy[i].text()}, fmt::format("It has {} features, but the shard {} has {}.", ours.features(),
                                                      noisy.front().text(), bins()));
    }
    for (std::int64_t index = 0; index < ours.sentences(); ++index) {
      if (ours.frames(index) > 0) sentences_.push_back({&ours, &theirs, index});
    }
  }
  std::vector<std::uint64_t> sums(lanes);
  for_each_in_lanes(size(), [&](std::int64_t lane, std::int64_t i) {
    const Sentence& sentence = sentences_[i];
    for_each_range(sentence.frames(), frames_at_once, [&](RowRange frames) {
      for (const Pfile* file : {sentence.noisy, sentence.clean})
        sums[lane] = chained_checksum(file->read(sentence.index, frames), sums[lane]);
    });
  });
  fingerprint_ = fmt::format("{}:{:016x}", size(), chained_checksum(sums, 0));
}

std::vector<Target> StoredCorpus::fit(std::span<const std::int64_t> sentences) const {
  std::vector<double> sums(2 * lanes * bins());
  for_each_in_lanes(std::ssize(sentences), [&](std::int64_t lane, std::int64_t i) {
    const Sentence& sentence = sentences_[sentences[i]];
    for_each_range(sentence.frames(), frames_at_once, [&](RowRange frames) {
      add_to_sums(sentence.noisy->read(sentence.index, frames), bins(), &sums[2 * lane * bins()]);
    });
  });
  std::int64_t frames = 0;
  for (const std::int64_t i : sentences) frames += sentences_[i].frames();
  return fit_bins(sums, bins(), frames);
}

PfileStore::PfileStore(std::shared_ptr<const StoredCorpus> corpus, std::vector<std::int64_t> sentences,
                       const Preprocessing& preprocessing)
    : corpus_(std::move(corpus)),
      sentences_(std::move(sentences)),
      settings_(*settings_of(preprocessing)),
      bins_(preprocessing.targets),
      scaler_(bins_) {
  for (const std::int64_t i : sentences_) first_samples_.push_back(first_samples_.back() + (*corpus_)[i].frames());
  form = {settings_.input_width(), settings_.bins};
}

void PfileStore::write_frames(const StoredCorpus::Sentence& sentence, RowRange frames, const SampleBuffers& to,
                              double* truth) const {
  const std::int64_t bins = settings_.bins, context = settings_.context, last = sentence.frames() - 1;
  const std::int64_t from = std::max<std::int64_t>(frames.first - context, 0);
  const std::int64_t until = std::min(frames.first + frames.count - 1 + context, last);
  Spectra noisy = sentence.noisy->read(sentence.index, {from, until - from + 1});
  Spectra clean = sentence.clean->read(sentence.index, frames);
  if (truth != nullptr) std::ranges::copy(clean, truth);
  predicts_gain(settings_) ? turn_into_gains(clean, &noisy[(frames.first - from) * bins]) : scaler_.apply(clean);
  std::ranges::copy(clean, reinterpret_cast<float*>(to.targets));

  scaler_.apply(noisy);
  Spectra noise(settings_.noise_frames > 0 ? bins : 0);
  if (!noise.empty()) {
    const RowRange start{0, std::min<std::int64_t>(std::max(settings_.noise_frames, 2), last + 1)};
    Spectra opening = sentence.noisy->read(sentence.index, start);
    if (silent_frames(opening, bins) > 0) opening = sentence.noisy->read(sentence.index);
    estimate_noise(opening, settings_, noise.data());
    scaler_.apply(noise);
  }
  auto* next = reinterpret_cast<float*>(to.inputs);
  for (std::int64_t frame = frames.first; frame < frames.first + frames.count; ++frame) {
    for (std::int64_t near = frame - context; near <= frame + context; ++near)
      next = std::copy_n(&noisy[(std::clamp<std::int64_t>(near, 0, last) - from) * bins], bins, next);
    next = std::ranges::copy(noise, next).out;
  }
}

void PfileStore::write(RowRange samples, const SampleBuffers& to, double* truth) const {
  auto place = std::ranges::upper_bound(first_samples_, samples.first) - first_samples_.begin() - 1;
  for (std::int64_t done = 0; done < samples.count; ++place) {
    const StoredCorpus::Sentence& sentence = (*corpus_)[sentences_[place]];
    const std::int64_t first = samples.first + done - first_samples_[place];
    const RowRange frames{first, std::min(samples.count - done, sentence.frames() - first)};
    write_frames(sentence, frames, form.from_row(to, done), truth != nullptr ? truth + done * form.targets : nullptr);
    done += frames.count;
  }
}

SampleReader PfileStore::open() const {
  return [this](std::span<const RowRange> ranges, const SampleBuffers& to) {
    std::int64_t row = 0;
    for (const RowRange& range : ranges) {
      write(range, form.from_row(to, row), nullptr);
      row += range.count;
    }
    const auto place = std::ranges::upper_bound(first_samples_, ranges.back().first) - first_samples_.begin() - 1;
    const StoredCorpus::Sentence& sentence = (*corpus_)[sentences_[place]];
    for (const Pfile* pfile : {sentence.noisy, sentence.clean}) pfile->file().require_unchanged();
  };
}

Part PfileStore::read(RowRange samples) const {
  SampleBlock block(form, samples.count);
  std::vector<double> truth(samples.count * form.targets);
  write(samples, block.buffers, truth.data());
  return {std::make_shared<const Samples>(std::move(block.samples)), std::move(truth)};
}

Part PfileStore::excerpt() const {
  const std::int64_t count = std::min(excerpt_sentences, std::ssize(sentences_));
  // `Frames` stores each frame once, without its context, so more of them fit in memory than whole samples would.
  const std::int64_t most_frames = 2 * rows_in_piece(0, form.targets) / count + 1;
  UtterancePlan plan;
  for (const RowRange& range : spread_ranges(std::ssize(sentences_), count)) {
    const StoredCorpus::Sentence& sentence = (*corpus_)[sentences_[range.first]];
    const RowRange frames{0, std::min(sentence.frames(), most_frames)};
    plan.push_back({frames.count, [&sentence, frames] {
                      return sentence_of(sentence.index, sentence.noisy->read(sentence.index, frames),
                                         sentence.clean->read(sentence.index, frames));
                    }});
  }
  return Frames(plan, settings_, Frames::Use::scoring).normalise(bins_);
}

}  // namespace lamina::audio

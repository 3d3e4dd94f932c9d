#pragma once

// Pairs of Pfiles that stay on disk. A sample's context is put together only in the chunk that holds it.

#include "audio/frames.h"
#include "audio/pfile.h"
#include "prepare/part_store.h"

namespace lamina::audio {

/// The sentences of `{noisy, clean}`, each of which may be shards.
class StoredCorpus {
 public:
  struct Sentence {
    const Pfile* noisy;
    const Pfile* clean;
    std::int64_t index;

    std::int64_t frames() const { return noisy->frames(index); }
  };

  /// Reads every frame once, and refuses a damaged one.
  explicit StoredCorpus(const Value& files);

  /// The number of sentences that have frames.
  std::int64_t size() const { return std::ssize(sentences_); }
  int bins() const { return files_.front()->features(); }
  const Sentence& operator[](std::int64_t i) const { return sentences_[i]; }
  const std::string& fingerprint() const { return fingerprint_; }

  /// As `Frames::fit`.
  std::vector<Target> fit(std::span<const std::int64_t> sentences) const;

 private:
  std::vector<std::unique_ptr<const Pfile>> files_;
  std::vector<Sentence> sentences_;
  std::string fingerprint_;
};

/// Gives the samples that Frames would make of these sentences.
class PfileStore : public PartStore {
 public:
  PfileStore(std::shared_ptr<const StoredCorpus> corpus, std::vector<std::int64_t> sentences,
             const Preprocessing& preprocessing);

  std::int64_t count() const { return first_samples_.back(); }
  SampleReader open() const override;
  Part read(RowRange samples) const override;

  /// The first frames of a few evenly spread sentences.
  Part excerpt() const;

 private:
  /// `truth` may be null.
  void write(RowRange samples, const SampleBuffers& to, double* truth) const;
  void write_frames(const StoredCorpus::Sentence& sentence, RowRange frames, const SampleBuffers& to,
                    double* truth) const;

  std::shared_ptr<const StoredCorpus> corpus_;
  std::vector<std::int64_t> sentences_;
  std::vector<std::int64_t> first_samples_ = {0};
  AudioSettings settings_;
  std::vector<Target> bins_;
  BinScaler scaler_;
};

}  // namespace lamina::audio

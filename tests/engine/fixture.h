#pragma once

// Small random jobs, and ways to compare what two engines make of them.

#include <gtest/gtest.h>

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "../built_ins.h"
#include "engine/engine.h"

namespace lamina::test {

enum class UpdateRule { sgd, sgd_nesterov, sgd_delta, adam, adamw, lion, rmsprop, muon };

/// A job and its data. `layers` and `loss` are JSON, in which ' may stand for ", and $P for a number in (0, 0.5) that
/// differs between trials.
struct Case {
  std::string layers;
  std::string loss = "'MSE'";
  int inputs = 5;
  /// Labels of this many classes, or else `targets` dense values.
  int classes = 0;
  int targets = 3;
  int rows = 23;
  int batch = 8;
  int trials = 1;
  Precision precision = Precision::fp64;
  UpdateRule rule = UpdateRule::sgd;
  bool fusion = true;
  bool weighted = false;
  bool own_seeds = true;
  double clip_norm = 0;
  std::string freeze = "null";
  /// Above 0, every third input is an index below this.
  int categories = 0;
  /// Above 0, the samples are streamed in chunks of this many rows.
  int chunk_rows = 0;
  Ranks* ranks = nullptr;
  /// For a list of losses, which share out the `targets`. A row lacks each head's with a chance of one in four.
  std::vector<TargetShape> heads = {};
  /// `optimizer.groups`.
  std::string groups = "null";
  bool averages = false;
};

std::ostream& operator<<(std::ostream& stream, const Case& c);

/// A value head with two losses on one trunk, and a class head with weights on a deeper one.
Case with_three_losses(Case c);

/// Null where there is no GPU.
Device* gpu();

Value json(std::string text);
Job make_job(const Case& c);
std::shared_ptr<Samples> make_samples(const Case& c, unsigned seed = 1);

/// A rate that differs between trials and between steps.
std::vector<Rates> make_rates(int first_step, int steps, int trials);

/// What a few steps leave behind, for each trial.
struct Outcome {
  std::vector<Weights> start;
  std::vector<Weights> weights;
  std::vector<Weights> first_moment;
  /// The weights, or their moving average.
  std::vector<Weights> evaluated;
  std::vector<double> losses;
  std::vector<double> validation;
};

/// `nudge` changes each starting weight by up to that share of it.
Outcome train(Device& device, const Case& c, int steps, double nudge = 0);

/// |a - b| / |b|, by the Euclidean norm. Infinite for a NaN or a difference in length.
double distance(const std::vector<double>& a, const std::vector<double>& b);

/// The greatest distance between the losses, or between the moments or the changes of any one tensor.
double distance(const Outcome& a, const Outcome& b);

}  // namespace lamina::test

#define SKIP_WITHOUT_GPU() \
  if (::lamina::test::gpu() == nullptr) GTEST_SKIP() << "no GPU"

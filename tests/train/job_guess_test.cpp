#include "train/job_guess.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "../built_ins.h"
#include "base/files.h"
#include "config/config.h"
#include "config/yaml.h"
#include "data/load.h"

namespace lamina {
namespace {

class JobGuessTest : public testing::Test {
 protected:
  JobGuessTest() { std::filesystem::create_directories(folder_); }
  ~JobGuessTest() override { std::filesystem::remove_all(folder_); }

  std::string table(const std::string& name, std::int64_t rows) const {
    std::string text = "size,colour,label\n";
    for (std::int64_t i = 0; i < rows; ++i)
      text += fmt::format("{}.5,c{},{}\n", 100 + i * 37 % 811, i % 7, i % 3 == 0 ? "yes" : "no");
    write_file(folder_ / name, text);
    return folder_ / name;
  }

  static Value config_of(const std::string& text) { return check_config(parse_yaml(text, "test")); }

  static std::optional<JobGuess> guess(const Value& config) {
    return guess_job(test::registry(), config, data_needs(test::registry(), config), [] { return Precision::bf16; });
  }

  static void expect_right_guess(const Value& config) {
    const Dataset data = load_data(config.at("data"), data_needs(test::registry(), config));
    const Job job = make_recipe(test::registry(), config, data, Precision::bf16).job;
    const JobGuess guessed = guess(config).value();
    EXPECT_EQ(structure_key(guessed.job.model()), structure_key(job.model()));
    EXPECT_EQ(guessed.job.batch_size, job.batch_size);
    EXPECT_EQ(guessed.job.precision, job.precision);
    EXPECT_NEAR(guessed.validation_rows, data.validation.count(), 0.01 * static_cast<double>(data.validation.count()));
  }

  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / fmt::format("lamina-guess-{}", getpid());
};

TEST_F(JobGuessTest, SizesTheModelAndTheBatchForAllRows) {
  const std::string train = table("train.csv", 1'500'000), held_out = table("validation.csv", 50'000);
  expect_right_guess(config_of(fmt::format("{{effort: quick, data: {{train: {}, target: label}}}}", train)));
  expect_right_guess(config_of(fmt::format("data: {{train: {}, validation: {}, target: label}}", train, held_out)));
}

TEST_F(JobGuessTest, NeedsNoTestFileAndInflatesNone) {
  const std::string train = table("train.csv", 1'500'000), packed = folder_ / "packed.csv.gz";
  write_file(packed, "\x1f\x8b, and then what would be an error to inflate");
  EXPECT_TRUE(guess(config_of(fmt::format("data: {{train: {}, test: {}, target: label}}", train, packed))));
  EXPECT_FALSE(guess(config_of(fmt::format("data: {{train: {}, validation: {}, target: label}}", train, packed))));
}

TEST_F(JobGuessTest, LeavesASmallTableAndAPipeUnread) {
  const std::string pipe = folder_ / "pipe.csv";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  for (const std::string& file : {table("small.csv", 5000), pipe, std::string("'-'")})
    EXPECT_FALSE(guess(config_of(fmt::format("data: {{train: {}, target: label}}", file)))) << file;
}

}  // namespace
}  // namespace lamina

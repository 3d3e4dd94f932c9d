#include "audio/corpus.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "audio/mixing.h"
#include "audio/pfile.h"
#include "base/log.h"
#include "table/table.h"
#include "table/text.h"

namespace lamina::audio {
namespace {

namespace fs = std::filesystem;
using tables::counted;

/// Pairs are reported in bands of this many dB.
constexpr double snr_band = 5;
/// Two recordings of a pair may differ by this many seconds, as a codec's padding makes them.
constexpr double most_length_difference = 0.05;

Wave read_mono(const fs::path& path, int rate) {
  const Sound sound = read_sound(path);
  Wave mono(sound.channels.front().size());
  for (const Wave& channel : sound.channels) {
    for (std::size_t i = 0; i < mono.size(); ++i) mono[i] += channel[i] / static_cast<float>(sound.channels.size());
  }
  return convert_rate(mono, sound.rate, rate);
}

std::vector<Clip> read_clips(const Value& path, int rate) {
  const std::vector<fs::path> files = sound_files(path);
  std::vector<Clip> clips(files.size());
  tables::parallel_for_ordered(std::ssize(files), [&](std::int64_t i) {
    fs::path name = files[i] == path.text() ? files[i].filename() : files[i].lexically_relative(path.text());
    clips[i] = {name.replace_extension().string(), read_mono(files[i], rate)};
  });
  return clips;
}

/// Leaves out silent clips, which cannot be mixed at a given signal-to-noise ratio.
std::vector<Clip> read_audible_clips(const Value& path, int rate) {
  std::vector<Clip> clips = read_clips(path, rate);
  std::vector<std::string> silent;
  std::erase_if(clips, [&](const Clip& clip) {
    if (mean_square(clip.wave) > 0) return false;
    silent.push_back(clip.name);
    return true;
  });
  if (clips.empty()) throw InputError({path.text()}, "It holds only silence, which cannot be mixed at a given ratio.");
  if (!silent.empty()) warn(fmt::format("{}: Left out as silent: {}.", path.text(), tables::some_of(silent, 5)));
  return clips;
}

void sort_by_name(std::vector<Clip>& clips, const Value& folder) {
  std::ranges::sort(clips, {}, &Clip::name);
  if (const auto twin = std::ranges::adjacent_find(clips, {}, &Clip::name); twin != clips.end())
    throw InputError({folder.text()},
                     fmt::format("Two of its files are named '{}' but for the extension.", twin->name));
}

void require_partners(const std::vector<Clip>& clips, const Value& folder, const std::vector<Clip>& others,
                      const Value& other_folder) {
  for (const Clip& clip : clips) {
    if (std::ranges::binary_search(others, clip.name, {}, &Clip::name)) continue;
    throw InputError(
        {other_folder.text()},
        fmt::format("It has no file '{}' to go with that in {}. Pairs match by name.", clip.name, folder.text()));
  }
}

double snr_band_of(const Wave& noisy, const Wave& clean) {
  Wave noise(noisy.size());
  std::ranges::transform(noisy, clean, noise.begin(), std::minus());
  const double snr = 10 * std::log10(mean_square(clean) / mean_square(noise));
  // Adding 0 turns -0 into 0.
  return std::isnan(snr) ? 0 : snr_band * std::round(std::clamp(snr, -60.0, 100.0) / snr_band) + 0.0;
}

}  // namespace

Utterance sentence_of(std::int64_t index, Spectra noisy, Spectra clean) {
  return {
      .name = fmt::format("sentence {}", index), .noisy_spectra = std::move(noisy), .clean_spectra = std::move(clean)};
}

std::vector<std::int64_t> first_clips(std::int64_t count) {
  std::vector<std::int64_t> clips(count);
  std::iota(clips.begin(), clips.end(), 0);
  return clips;
}

std::vector<fs::path> sound_files(const Value& path) {
  std::error_code error;
  if (!fs::exists(path.text(), error))
    throw InputError(path.location, fmt::format("There is no file or folder '{}'.", path.text()));
  if (!fs::is_directory(path.text(), error)) return {path.text()};
  std::vector<fs::path> files;
  fs::recursive_directory_iterator entry(path.text(), fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (has_sound_extension(entry->path()) && !entry->is_directory(error)) {
      files.push_back(entry->path());
    }
  }
  if (error) throw InputError({path.text()}, fmt::format("The folder cannot be listed: {}.", error.message()));
  if (files.empty()) throw InputError({path.text()}, "The folder holds no sound files, such as .wav, .flac or .ogg.");
  std::ranges::sort(files);
  return files;
}

Corpus::Corpus(const Value& files, const AudioSettings& settings) : settings_(settings), bins_(settings.frame / 2 + 1) {
  const auto has = [&](const char* key) { return files.find(key) != nullptr; };
  const OptionSpec keys[] = {{"clean", OptionType::text}, {"noisy", OptionType::text}, {"noise", OptionType::text}};
  if (files.is_map()) resolve_options(files, keys, "a set of sound files");
  if (!files.is_map() || !has("clean") || has("noisy") == has("noise"))
    throw InputError(files.location, "Sound is given as pairs, {noisy, clean}, or to be mixed, {clean, noise}.");
  if (has("noise")) {
    speech_ = read_audible_clips(files.at("clean"), settings.rate);
    sort_by_name(speech_, files.at("clean"));
    read_noise(files.at("noise"));
  } else if (is_pfile(files.at("noisy").text()) || is_pfile(files.at("clean").text())) {
    read_pfiles(files.at("noisy"), files.at("clean"));
  } else {
    read_pairs(files.at("noisy"), files.at("clean"));
  }
}

void Corpus::read_noise(const Value& noise) {
  std::map<std::string, std::vector<Clip>> kinds;
  for (Clip& clip : read_audible_clips(noise, settings_.rate))
    kinds[clip.name.substr(0, clip.name.find('/'))].push_back(std::move(clip));
  for (auto& [name, clips] : kinds) noises_.push_back(std::move(clips));
}

void Corpus::read_pairs(const Value& noisy_path, const Value& clean_path) {
  std::vector<Clip> noisy = read_clips(noisy_path, settings_.rate), clean = read_clips(clean_path, settings_.rate);
  sort_by_name(noisy, noisy_path);
  sort_by_name(clean, clean_path);
  if (fs::is_directory(noisy_path.text()) || fs::is_directory(clean_path.text())) {
    require_partners(noisy, noisy_path, clean, clean_path);
    require_partners(clean, clean_path, noisy, noisy_path);
  }
  for (std::size_t i = 0; i < noisy.size(); ++i) {
    Utterance pair{noisy[i].name, std::move(noisy[i].wave), std::move(clean[i].wave)};
    const auto seconds = [&](const Wave& wave) { return static_cast<double>(wave.size()) / settings_.rate; };
    if (std::abs(seconds(pair.noisy) - seconds(pair.clean)) > most_length_difference) {
      throw InputError({noisy_path.text()},
                       fmt::format("'{}' lasts {:.3f} s, but its clean partner {:.3f} s. A pair must be aligned.",
                                   pair.name, seconds(pair.noisy), seconds(pair.clean)));
    }
    pair.clean.resize(pair.noisy.size());
    pair.snr = snr_band_of(pair.noisy, pair.clean);
    pairs_.push_back(std::move(pair));
  }
}

void Corpus::read_pfiles(const Value& noisy_path, const Value& clean_path) {
  const Pfile noisy(noisy_path.text()), clean(clean_path.text());
  require_same_shape(noisy, clean);
  bins_ = noisy.features();
  for (std::int64_t i = 0; i < noisy.sentences(); ++i) {
    Spectra spectra = noisy.read(i);
    if (!spectra.empty()) pairs_.push_back(sentence_of(i, std::move(spectra), clean.read(i)));
  }
}

std::vector<std::int64_t> Corpus::all_clips() const { return first_clips(size()); }

UtterancePlan Corpus::plan(std::span<const std::int64_t> clips, bool for_training) const {
  UtterancePlan plan;
  for (const std::int64_t clip : clips) {
    if (pairs_.empty()) {
      const std::int64_t mixes = for_training ? settings_.mixes : std::ssize(settings_.snrs);
      for (int mix = 0; mix < mixes; ++mix)
        plan.push_back(plan_mix(speech_[clip], noises_, {clip, mix, for_training}, settings_));
      continue;
    }
    const Utterance& pair = pairs_[clip];
    const std::int64_t stored_frames = std::ssize(pair.noisy_spectra) / bins_;
    plan.push_back(
        {stored_frames > 0 ? stored_frames : frame_count(std::ssize(pair.noisy), settings_), [&pair] { return pair; }});
  }
  return plan;
}

std::string Corpus::describe() const {
  double samples = 0;
  for (const Clip& clip : speech_) samples += static_cast<double>(clip.wave.size());
  for (const Utterance& pair : pairs_) samples += static_cast<double>(pair.noisy.size());
  if (samples == 0) return counted(size(), "sentence");
  const std::string length = fmt::format("{:.1f} minutes", samples / settings_.rate / 60);
  if (noises_.empty()) return fmt::format("{} of {}", counted(size(), "pair"), length);
  return fmt::format("{} of {}, and {} of noise", counted(size(), "clip"), length,
                     counted(std::ssize(noises_), "kind"));
}

std::string Corpus::fingerprint() const {
  std::uint64_t sum = 0;
  const auto add = [&](const std::vector<float>& values) { sum = chained_checksum(values, sum); };
  for (const Clip& clip : speech_) add(clip.wave);
  for (const std::vector<Clip>& kind : noises_) {
    for (const Clip& clip : kind) add(clip.wave);
  }
  for (const Utterance& pair : pairs_) {
    for (const auto* values : {&pair.noisy, &pair.clean, &pair.noisy_spectra, &pair.clean_spectra}) add(*values);
  }
  return fmt::format("{}:{:016x}", size(), sum);
}

}  // namespace lamina::audio

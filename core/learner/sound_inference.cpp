#include "learner/sound_inference.h"

#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <map>
#include <numeric>

#include "audio/audio_source.h"
#include "audio/enhancer.h"
#include "audio/pfile_store.h"
#include "audio/quality.h"
#include "audio/sound_kind.h"
#include "base/log.h"
#include "base/new_file.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;
using namespace audio;

/// Sound is enhanced in pieces that overlap. Long pieces repeat less work, and short ones have less latency.
constexpr double piece_seconds = 30;
constexpr double live_piece_seconds = 0.1;

const AudioSettings& sound_settings(const LoadedModel& model) { return *audio::settings_of(model.preprocessing()); }

Inference run_frames(LoadedModel& model, const UtterancePlan& plan, Frames::Use use, const std::string& source) {
  const auto encode = [&](const Preprocessing& own) {
    return Frames(plan, *audio::settings_of(own), use).normalise(own.targets);
  };
  return model.run(encode, source);
}

/// The clean spectra of one noisy recording.
std::vector<double> clean_spectra(LoadedModel& model, const Spectra& noisy, const fs::path& source) {
  const auto make = [&] { return Utterance{.name = "", .noisy_spectra = noisy}; };
  const Inference inference =
      run_frames(model, {{std::ssize(noisy) / sound_settings(model).bins, make}}, Frames::Use::enhancing, source);
  return predicted_spectra(inference.decoded, inference.part, model.preprocessing());
}

void create_folder_of(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error)
    throw RunError(fmt::format("Cannot create the folder {}: {}.", file.parent_path().string(), error.message()));
}

/// Each channel is enhanced on its own, and returns to the file's rate and length.
void enhance_file(LoadedModel& model, const AudioSettings& settings, const fs::path& input, const fs::path& output) {
  const ProtectedFiles recording({{input, "the recording itself"}});
  check_output(output);
  require_bins(settings.frame / 2 + 1, settings, {input.string()});
  const std::unique_ptr<SoundReader> reader = open_sound(input);
  const std::unique_ptr<SoundWriter> writer = create_sound(output, reader->form, reader->length);
  std::deque<Enhancer> enhancers;
  while (enhancers.size() < reader->form.channels.size()) {
    enhancers.emplace_back(settings, reader->form.rate,
                           [&](const Spectra& noisy) { return clean_spectra(model, noisy, input); });
  }
  const double seconds = reader->is_live ? live_piece_seconds : piece_seconds;
  const auto length = static_cast<std::int64_t>(std::ceil(seconds * reader->form.rate));
  for (bool is_last = false; !is_last;) {
    std::vector<Wave> channels = reader->read(length);
    is_last = std::ssize(channels.front()) < length;
    for (std::size_t i = 0; i < channels.size(); ++i) channels[i] = enhancers[i].push(channels[i], is_last);
    writer->write(channels);
  }
  writer->finish();
}

void enhance_pfile(LoadedModel& model, const AudioSettings& settings, const fs::path& input, const fs::path& output) {
  const Pfile pfile(input);
  require_bins(pfile.features(), settings, {input.string()});
  write_pfile(output, pfile, [&](std::int64_t sentence) {
    const std::vector<double> clean = clean_spectra(model, pfile.read(sentence), input);
    return Spectra(clean.begin(), clean.end());
  });
}

std::int64_t enhance_folder(LoadedModel& model, const AudioSettings& settings, const fs::path& input,
                            const fs::path& output) {
  const std::vector<fs::path> files = sound_files(input.string());
  const auto is_within = [](const fs::path& path, const fs::path& folder) {
    return *fs::relative(fs::absolute(path), fs::absolute(folder)).begin() != "..";
  };
  if (is_within(output, input) || is_within(input, output))
    throw InputError(fmt::format("The folders of {} and {} must not lie one inside the other.", option_name("input"),
                                 option_name("output")));
  for (const fs::path& file : files) {
    const fs::path target = output / file.lexically_relative(input);
    create_folder_of(target);
    enhance_file(model, settings, file, target);
  }
  return std::ssize(files);
}

void write_clips(const Inference& inference, const Preprocessing& preprocessing, const fs::path& folder) {
  const AudioSettings& settings = *audio::settings_of(preprocessing);
  const std::vector<double> spectra = predicted_spectra(inference.decoded, inference.part, preprocessing);
  const std::vector<Utterance>& utterances = audio::details_of(inference.part)->utterances;
  for (std::size_t i = 0; i < utterances.size(); ++i) {
    const auto write = [&](const char* kind, const Wave& wave) {
      const fs::path file = folder / kind / (utterances[i].name + ".wav");
      create_folder_of(file);
      write_sound(file, {settings.rate, {wave}});
    };
    write("noisy", utterances[i].noisy);
    write("clean", utterances[i].clean);
    write("enhanced", enhanced_wave(inference.part, i, spectra, settings));
  }
}

Value evaluate_pfiles(LoadedModel& model, const std::string& noisy, const std::string& clean) {
  const Preprocessing& preprocessing = model.preprocessing();
  const auto corpus = std::make_shared<const StoredCorpus>(Value::map({{"noisy", noisy}, {"clean", clean}}));
  require_bins(corpus->bins(), *audio::settings_of(preprocessing), {noisy});
  std::vector<std::int64_t> sentences(corpus->size());
  std::iota(sentences.begin(), sentences.end(), 0);
  std::map<const Preprocessing*, PfileStore> stores;
  for (const TrainedModel& member : model.file().members)
    stores.try_emplace(&member.preprocessing, corpus, sentences, member.preprocessing);
  const PfileStore& first = stores.at(&preprocessing);
  PiecewiseMetrics of_pieces(model);
  for_each_range(first.count(), rows_in_piece(first.form.inputs, first.form.targets), [&](RowRange range) {
    of_pieces.add(model.run([&](const Preprocessing& own) { return stores.at(&own).read(range); }, noisy));
  });
  Value result = of_pieces.metrics();
  result.set("rows", first.count());
  return result;
}

}  // namespace

void change_sound_settings(ModelFile& file, const std::vector<std::string>& settings) {
  const OptionSpec only_audio[] = {{"audio", OptionType::any}};
  const Value changes = resolve_options(data_settings(settings), only_audio, "data, for a model of sound").at("audio");
  const OptionSpec free_keys[] = {
      {"snr", OptionType::any}, {"lead_in", OptionType::any}, {"limit_gain", OptionType::any}};
  const Value resolved = resolve_options(changes, free_keys, "data.audio, for a trained model");
  // The first member's settings make the mixes and the resynthesis.
  Preprocessing& preprocessing = file.members.front().preprocessing;
  Value stored = to_value(*audio::settings_of(preprocessing));
  for (const Value::Entry& change : resolved.entries()) {
    if (!change.value.is_null()) stored.find("options")->set(change.key, change.value);
  }
  set_settings(preprocessing, audio_settings_from_value(stored));
}

std::int64_t enhance_sound(LoadedModel& model, const std::string& input, const std::string& output) {
  if (std::error_code absent; fs::is_directory(input, absent))
    return enhance_folder(model, sound_settings(model), input, output);
  check_output(output);
  (is_pfile(input) ? enhance_pfile : enhance_file)(model, sound_settings(model), input, output);
  return 1;
}

Value evaluate_sound(LoadedModel& model, const SoundRequest& request) {
  const auto& [input, clean, noise, output] = request;
  if (!output.empty() && is_pfile(input))
    throw InputError(fmt::format("Pfiles hold no sound for {}. Use runner predict.", option_name("output")));
  if (std::error_code absent; !output.empty() && fs::exists(output, absent) && !fs::is_empty(output, absent))
    throw InputError({output}, option_name("output") + " must be a new or empty folder.");
  if (is_pfile(input) && noise.empty()) return evaluate_pfiles(model, input, clean);
  Value sources = Value::map();
  sources.set(noise.empty() ? "noisy" : "clean", input);
  sources.set(noise.empty() ? "clean" : "noise", noise.empty() ? clean : noise);
  const Corpus corpus(sources, sound_settings(model));
  require_bins(corpus.bins(), sound_settings(model), {input});
  const Inference inference = run_frames(model, corpus.plan(corpus.all_clips(), false), Frames::Use::scoring, input);
  if (!output.empty()) write_clips(inference, model.preprocessing(), output);
  Value result = model.metrics(inference);
  result.set("rows", inference.part.count());
  return result;
}

}  // namespace lamina

#include "enhancement.h"

#include <fmt/core.h>

#include <map>
#include <numeric>

#include "audio/audio_source.h"
#include "audio/pfile_store.h"
#include "audio/quality.h"
#include "audio/sound_kind.h"
#include "base/log.h"
#include "base/new_file.h"
#include "table/text.h"
#include "train/evaluation.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;
using namespace audio;

/// Applies those changes of --set that leave the model's inputs as they were in training.
const AudioSettings& change_settings(LoadedModel& model, const Arguments& arguments) {
  refuse_flags(arguments, {"--keep", "--verbatim", "--steps"}, "sound");
  if (predicts_gain(*audio::settings_of(model.preprocessing()))) refuse_flags(arguments, {"--equalize"}, "gains");
  const OptionSpec only_audio[] = {{"audio", OptionType::any}};
  const Value changes = resolve_options(data_settings(arguments), only_audio, "data, for a model of sound").at("audio");
  const OptionSpec free_keys[] = {
      {"snr", OptionType::any}, {"lead_in", OptionType::any}, {"limit_gain", OptionType::any}};
  const Value resolved = resolve_options(changes, free_keys, "data.audio, for a trained model");
  Value stored = to_value(*audio::settings_of(model.preprocessing()));
  for (const Value::Entry& change : resolved.entries()) {
    if (!change.value.is_null()) stored.find("options")->set(change.key, change.value);
  }
  model.set_audio(audio_settings_from_value(stored));
  return *audio::settings_of(model.preprocessing());
}

Inference run_frames(LoadedModel& model, const UtterancePlan& plan, Frames::Use use) {
  return model.run(
      [&](const Preprocessing& own) { return Frames(plan, *audio::settings_of(own), use).normalise(own.targets); });
}

/// The clean spectra of one noisy recording.
std::vector<double> clean_spectra(LoadedModel& model, const Spectra& noisy) {
  const auto make = [&] { return Utterance{.name = "", .noisy_spectra = noisy}; };
  const Inference inference = run_frames(
      model, {{std::ssize(noisy) / audio::settings_of(model.preprocessing())->bins, make}}, Frames::Use::enhancing);
  return predicted_spectra(inference.decoded, inference.part, model.preprocessing());
}

void create_folder_of(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error)
    throw RunError(fmt::format("Cannot create the folder {}: {}.", file.parent_path().string(), error.message()));
}

/// Each channel is enhanced on its own, and returns to the file's rate and length.
void enhance_sound(LoadedModel& model, const AudioSettings& settings, const fs::path& input, const fs::path& output) {
  require_bins(settings.frame / 2 + 1, settings, {input.string()});
  Sound sound = read_sound(input);
  Stft stft(settings);
  for (Wave& channel : sound.channels) {
    const Wave noisy = convert_rate(channel, sound.rate, settings.rate);
    const Wave clean = stft.resynthesise(noisy, clean_spectra(model, stft.analyse(noisy)));
    channel = resample(clean, static_cast<double>(sound.rate) / settings.rate, channel.size());
  }
  write_sound(output, sound);
}

void enhance_pfile(LoadedModel& model, const AudioSettings& settings, const fs::path& input, const fs::path& output) {
  const Pfile pfile(input);
  require_bins(pfile.features(), settings, {input.string()});
  write_pfile(output, pfile, [&](std::int64_t sentence) {
    const std::vector<double> clean = clean_spectra(model, pfile.read(sentence));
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
    throw InputError("The folders of --input and --output must not lie one inside the other.");
  for (const fs::path& file : files) {
    const fs::path target = output / file.lexically_relative(input);
    create_folder_of(target);
    enhance_sound(model, settings, file, target);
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
  StreamedScore score(model.model(), preprocessing);
  MetricTally baseline(preprocessing, {}, true);
  for_each_range(first.count(), rows_in_piece(first.form.inputs, first.form.targets), [&](RowRange range) {
    const Inference piece = model.run([&](const Preprocessing& own) { return stores.at(&own).read(range); });
    score.add(piece.decoded, piece.losses, piece.part);
    baseline.add_baseline(piece.part);
  });
  Value result = score.metrics();
  result.set("baseline", baseline.brief_metrics());
  result.set("rows", first.count());
  return result;
}

}  // namespace

Value enhance(LoadedModel& model, const Arguments& arguments) {
  const AudioSettings& settings = change_settings(model, arguments);
  if (!arguments.has("--output")) throw InputError("Name a file or a folder for the enhanced sound with --output.");
  const std::string input = arguments.text("--input"), output = arguments.text("--output");
  std::int64_t files = 1;
  if (std::error_code absent; fs::is_directory(input, absent)) {
    files = enhance_folder(model, settings, input, output);
  } else {
    require_folder_of(output);
    (is_pfile(input) ? enhance_pfile : enhance_sound)(model, settings, input, output);
  }
  notice(fmt::format("Enhanced {}, and wrote {}.", tables::counted(files, "file"), output));
  return Value::map({{"files", files}, {"output", output}});
}

Value evaluate_sound(LoadedModel& model, const Arguments& arguments) {
  if (arguments.has("--targets") == arguments.has("--noise")) {
    throw InputError(
        "A model of sound is evaluated with --input NOISY --targets CLEAN, or with --input CLEAN --noise NOISE.");
  }
  const std::string input = arguments.text("--input"), output = arguments.text("--output");
  if (arguments.has("--output") && is_pfile(input))
    throw InputError("Pfiles hold no sound for --output. Use runner predict.");
  if (std::error_code absent; arguments.has("--output") && fs::exists(output, absent) && !fs::is_empty(output, absent))
    throw InputError({output}, "--output must be a new or empty folder.");
  const AudioSettings& settings = change_settings(model, arguments);
  if (is_pfile(input) && arguments.has("--targets")) return evaluate_pfiles(model, input, arguments.text("--targets"));
  const Corpus corpus(arguments.has("--noise") ? Value::map({{"clean", input}, {"noise", arguments.text("--noise")}})
                                               : Value::map({{"noisy", input}, {"clean", arguments.text("--targets")}}),
                      settings);
  require_bins(corpus.bins(), settings, {input});
  const Inference inference = run_frames(model, corpus.plan(corpus.all_clips(), false), Frames::Use::scoring);
  if (arguments.has("--output")) write_clips(inference, model.preprocessing(), output);
  Value result = model.metrics(inference);
  result.set("rows", inference.part.count());
  return result;
}

}  // namespace lamina

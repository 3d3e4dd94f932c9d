#include "audio/settings.h"

namespace lamina {
namespace {

constexpr int longest_frame = 16'384;

}  // namespace

std::span<const OptionSpec> audio_specs() {
  using enum OptionType;
  static const std::vector<OptionSpec> specs = {
      {"rate", integer, 8000, "Samples a second that the model works at; files are converted", 1000, 384'000},
      {"frame", integer, 256, "Samples in a frame, an even number", 8, longest_frame},
      {"hop", integer, {}, "Samples from one frame to the next; half a frame by default", 1, longest_frame},
      {"context", integer, 5, "Frames on each side of the one to clean", 0, 200},
      {"noise_frames", integer, 6, "The first frames, whose mean is the noise estimate; 0 for none", 0, 10'000},
      {"full_scale", real, 1.0, "The loudest sample's value in the spectra: 32768 to match 16-bit Pfiles", 1e-3, 1e10},
      {.name = "target",
       .type = choice,
       .default_value = "spectrum",
       .help = "The model predicts the clean spectrum, or a gain from 0 to 1 for each noisy bin's magnitude",
       .choices = {"spectrum", "gain"}},
      {"floor_db", real, 40.0, "Targets go no lower than white noise this far under the clean clip", 0, 200},
      {"limit_gain", boolean, true, "No bin of the output is louder than in the input"},
      {"snr", real_list, Value::list({-5.0, 0.0, 5.0, 10.0, 15.0, 20.0}), "Mixing: the signal-to-noise ratios, in dB",
       -60, 100},
      {"mixes", integer, 4, "Mixing: noisy versions of each training clip", 1, 10'000},
      {"lead_in", real, 0.128, "Mixing: seconds of noise alone before the speech, which are not scored", 0, 60},
      {"vary_speed", real, 0.0, "Mixing: training clips play faster or slower by up to this share", 0, 0.5},
      {"vary_level", real, 0.0, "Mixing: training mixes are louder or softer by up to this many dB", 0, 60},
      {"vary_tilt", real, 0.0, "Mixing: training clips pass a filter 1 + a/z, with |a| up to this", 0, 1},
  };
  return specs;
}

AudioSettings::AudioSettings(const Value& given) : options(resolve_options(given, audio_specs(), "data.audio")) {
  const auto whole = [&](const char* key) { return static_cast<int>(options.at(key).integer()); };
  const auto number = [&](const char* key) { return options.at(key).number(); };
  frame = whole("frame");
  if (frame % 2 != 0) throw InputError(options.at("frame").location, "data.audio.frame must be an even number.");
  if (options.at("hop").is_null()) options.set("hop", frame / 2);
  hop = whole("hop");
  if (hop > frame) throw InputError(options.at("hop").location, "data.audio.hop must not be longer than a frame.");
  for (const Value& snr : options.at("snr").items()) snrs.push_back(snr.number());
  if (snrs.empty()) throw InputError(options.at("snr").location, "data.audio.snr needs at least one ratio.");
  rate = whole("rate");
  context = whole("context");
  noise_frames = whole("noise_frames");
  mixes = whole("mixes");
  full_scale = number("full_scale");
  floor_db = number("floor_db");
  lead_in = number("lead_in");
  limit_gain = options.at("limit_gain").boolean();
  vary_speed = number("vary_speed");
  vary_level = number("vary_level");
  vary_tilt = number("vary_tilt");
  bins = frame / 2 + 1;
}

Value to_value(const AudioSettings& settings) {
  return Value::map({{"options", settings.options},
                     {"bins", settings.bins},
                     {"seed", settings.seed},
                     {"equalizer", settings.equalizer}});
}

AudioSettings audio_settings_from_value(const Value& stored) {
  AudioSettings settings(stored.at("options"));
  const std::int64_t bins = stored.at("bins").integer();
  settings.bins = static_cast<int>(bins);
  settings.seed = stored.at("seed").integer();
  settings.equalizer = stored.at("equalizer").number();
  if (bins < 1 || bins > 1'000'000 || !(settings.equalizer > 0))
    throw InputError(stored.location, "The model's preprocessing is damaged: its audio settings are not valid.");
  return settings;
}

}  // namespace lamina

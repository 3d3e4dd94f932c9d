#!/usr/bin/env python3
"""Prepares the corpus of configs/speech*.yaml from Debian's packages.

It needs apt-get and dpkg-deb, but not root, and: pip install numpy soundfile soxr
"""

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

Wave = NDArray[np.float64]

RATE = 8000
TRAINING_LANGUAGES = ("en", "fr", "it")
TEST_LANGUAGE = "ru"
PACKAGES = (
    *(f"asterisk-core-sounds-{language}-wav" for language in (*TRAINING_LANGUAGES, TEST_LANGUAGE)),
    "asterisk-moh-opsound-wav",
    "lincity-ng-data",
    "ufoai-sound",
)
NOT_SPEECH = (
    "ascending-2tone",
    "descending-2tone",
    "beep",
    "beeperr",
    "tt-monkeys",
    "confbridge-join",
    "confbridge-leave",
)
TEST_CLIPS = 120
TEST_CLIP_SECONDS = (1.5, 5.0)
AMBIENCE = ("arcticwind", "city_abnd_ufoai_atm", "fire", "minepump03", "sand-city", "ufo_night_atm", "waterfontain")
GENERATED_SECONDS = 120
NEW_NOISE_SECONDS = 20
VARIED_CLIPS = 50
VARIED_SECONDS = 4
BABBLE_VOICES = 6
HELD_OUT_SECONDS = 30
TOWN_KINDS = {"traffic": ("Trafic",), "crowd": ("SportsCroud", "Market")}
SHORTEST_NOISE_SECONDS = 0.9
NOISE_LEVEL = 0.05


def unpack(packages: Path, root: Path) -> None:
    """Downloads into `packages` those that it lacks."""
    packages.mkdir(parents=True, exist_ok=True)
    missing = [name for name in PACKAGES if not any(packages.glob(f"{name}_*.deb"))]
    if missing:
        print("Downloading with apt-get:", *missing, file=sys.stderr)
        subprocess.run(["apt-get", "download", *missing], cwd=packages, stdout=sys.stderr, check=True)
    for name in PACKAGES:
        subprocess.run(["dpkg-deb", "--extract", max(packages.glob(f"{name}_*.deb")), root], check=True)


def read(file: Path | io.BytesIO) -> Wave:
    samples, rate = soundfile.read(file, always_2d=True)
    return np.asarray(soxr.resample(samples.mean(axis=1), rate, RATE) if rate != RATE else samples.mean(axis=1))


def encode(wave: Wave, lossless: bool = False) -> bytes:
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 1, format="FLAC" if lossless else "OGG", compression_level=0.3) as sound:
        # libvorbis keeps each write on the stack, which a long one overflows.
        for start in range(0, len(wave), RATE):
            sound.write(wave[start : start + RATE])
    return file.getvalue()


def speech_of(root: Path, language: str) -> dict[str, Wave]:
    (folder,) = (path for path in (root / "usr/share/asterisk/sounds").glob(f"{language}_*") if not path.is_symlink())
    files = (file for file in sorted(folder.rglob("*.wav")) if file.parent.name != "silence")
    clips = {str(file.relative_to(folder).with_suffix("")): read(file) for file in files}
    return {f"{language}/{name}": wave for name, wave in clips.items() if name not in NOT_SPEECH and wave.any()}


def levelled(wave: Wave) -> Wave:
    wave = wave - wave.mean()
    return np.asarray(np.clip(wave * NOISE_LEVEL / np.sqrt(np.mean(wave**2)), -1, 1))


def generated_noises(speech: list[Wave], random: np.random.Generator) -> dict[str, Wave]:
    length = GENERATED_SECONDS * RATE
    spectrum = np.fft.rfft(random.standard_normal(length))
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    pink = np.fft.irfft(spectrum / np.sqrt(np.maximum(hertz, 20)))
    babble = np.zeros(length)
    for _ in range(BABBLE_VOICES):
        babble += np.concatenate([levelled(speech[i]) for i in random.permutation(len(speech))[:300]])[:length]
    waves = {"white": random.standard_normal(length), "pink": pink, "babble": babble}
    parts = {"train": slice(-HELD_OUT_SECONDS * RATE), "known": slice(-HELD_OUT_SECONDS * RATE, None)}
    return {f"{folder}/{kind}": wave[part] for kind, wave in waves.items() for folder, part in parts.items()}


def shaped_noise(random: np.random.Generator) -> Wave:
    """With a random spectrum, and a level that drifts."""
    length = VARIED_SECONDS * RATE
    octaves = np.log2(np.maximum(np.fft.rfftfreq(length, 1 / RATE), RATE / 256) / (RATE / 2))
    knots = np.linspace(-7, 0, random.integers(4, 30))
    decibels = np.interp(octaves, knots, random.normal(scale=7, size=len(knots)) + random.uniform(-9, 2) * knots)
    wave = np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * 10 ** (decibels / 20))
    drift = random.normal(scale=random.uniform(0, 5), size=random.integers(3, 40))
    return np.asarray(wave * 10 ** (np.interp(np.arange(length), np.linspace(0, length, len(drift)), drift) / 20))


def tones(random: np.random.Generator) -> Wave:
    """Overlapping harmonic notes that fade."""
    wave = np.zeros(VARIED_SECONDS * RATE)
    rolloff, fade = random.uniform(0.5, 2.5), random.uniform(0.5, 8)
    for start in random.integers(len(wave), size=random.integers(10, 50)):
        time, pitch = np.arange(2 * RATE) / RATE, 55 * 2 ** random.uniform(0, 4.5)
        harmonics = np.arange(1, min(20, RATE / 2 / pitch))
        note = (
            random.random(len(harmonics)) / harmonics**rolloff @ np.sin(2 * np.pi * pitch * np.outer(harmonics, time))
        )
        wave[(start + np.arange(len(time))) % len(wave)] += note * np.exp(-fade * time) * (1 - time / 2)
    return wave


def varied_noises(random: np.random.Generator) -> dict[str, Wave]:
    """For training only, so that the model meets more than a few spectra."""
    return {f"train/{make.__name__}/{i}": make(random) for make in (shaped_noise, tones) for i in range(VARIED_CLIPS)}


def town_noises(root: Path) -> dict[str, Wave]:
    """Every third recording of traffic and of crowds is held out. The town's other sounds only add variety."""
    files = sorted((root / "usr/share/games/lincity-ng/sounds").glob("*.wav"))
    names = {file: f"train/town/{file.stem}" for file in files}
    for kind, prefixes in TOWN_KINDS.items():
        for i, file in enumerate(file for file in files if file.name.startswith(prefixes)):
            names[file] = f"{'known' if i % 3 == 1 else 'train'}/{kind}/{file.stem}"
    return {name: wave for file, name in names.items() if len(wave := read(file)) >= RATE * SHORTEST_NOISE_SECONDS}


def new_noises(root: Path) -> dict[str, Wave]:
    waves = {f"music/{file.stem}": read(file) for file in sorted((root / "usr/share/asterisk/moh").glob("*.wav"))}
    with zipfile.ZipFile(root / "usr/share/games/ufoai/base/0snd.pk3") as archive:
        waves |= {f"ambience/{name}": read(io.BytesIO(archive.read(f"sound/ambience/{name}.ogg"))) for name in AMBIENCE}
    length = NEW_NOISE_SECONDS * RATE
    return {f"new/{name}": wave[max(0, len(wave) - length) // 2 :][:length] for name, wave in waves.items()}


def fixed_files(root: Path, training_speech: list[Wave], random: np.random.Generator) -> dict[str, bytes]:
    """The noises and the test speaker, which a cap leaves whole so that results stay comparable."""
    noises = generated_noises(training_speech, random) | town_noises(root) | new_noises(root) | varied_noises(random)
    files = {f"noise/{name}.ogg": encode(levelled(wave)) for name, wave in noises.items()}
    shortest, longest = (seconds * RATE for seconds in TEST_CLIP_SECONDS)
    clips = [clip for clip in speech_of(root, TEST_LANGUAGE).items() if shortest <= len(clip[1]) <= longest]
    for i in random.permutation(len(clips))[:TEST_CLIPS]:
        files[f"speech/test/{clips[i][0]}.flac"] = encode(clips[i][1], lossless=True)
    return files


def within(budget: float, clips: Iterable[tuple[str, Wave]]) -> dict[str, bytes]:
    files = {}
    for name, wave in clips:
        content = encode(wave)
        budget -= len(content)
        if budget < 0:
            break
        files[f"speech/train/{name}.ogg"] = content
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).resolve().parents[1] / "configs" / "corpus")
    parser.add_argument(
        "--max-mb", type=float, default=np.inf, help="leave out training clips to stay within this size"
    )
    parser.add_argument("--packages", type=Path, help="a folder that holds, or is to keep, the .deb files")
    arguments = parser.parse_args()
    if arguments.out.exists() and any(arguments.out.iterdir()):
        sys.exit(f"{arguments.out} is not empty. Remove it, or name another folder with --out.")
    if not shutil.which("dpkg-deb"):
        sys.exit("This script unpacks Debian's packages, and there is no dpkg-deb here.")

    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        unpack(arguments.packages or root / "packages", root)
        speech = [clip for language in TRAINING_LANGUAGES for clip in speech_of(root, language).items()]
        files = fixed_files(root, [wave for _, wave in speech], random)
        files |= {
            f"credits/{name}.txt": (root / "usr/share/doc" / name / "copyright").read_bytes() for name in PACKAGES
        }
    fixed_bytes = sum(map(len, files.values()))
    training = within(arguments.max_mb * 1e6 - fixed_bytes, (speech[i] for i in random.permutation(len(speech))))
    if not training:
        sys.exit(f"--max-mb leaves no room for training clips: the rest takes {fixed_bytes / 1e6:.1f} MB.")
    for name, content in (files | training).items():
        (arguments.out / name).parent.mkdir(parents=True, exist_ok=True)
        (arguments.out / name).write_bytes(content)
    size = (fixed_bytes + sum(map(len, training.values()))) / 1e6
    print(f"Wrote {size:.1f} MB to {arguments.out}, with {len(training)} of {len(speech)} training clips.")


if __name__ == "__main__":
    main()

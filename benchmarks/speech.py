#!/usr/bin/env python3
"""Train the two speech configs, score them on known and new kinds of noise, and fail where a target is missed.

STOI needs pystoi. Without it, a few clips are saved in OUT/clips.npz, for `--stoi OUT/clips.npz` on another machine.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import ROOT, add_runner_option
from numpy.typing import NDArray
from scipy.io import wavfile

Json = dict[str, Any]
Clips = dict[str, NDArray[np.float32]]

PARTS = ("speech", "speech_classic", "pretraining")
RATE = 8000
SAVED_CLIPS = 12
SHORT_RUN = ("data.audio.mixes=1", "train.epochs=4")
PRETRAINING = "pretrain={epochs: 2, momentum: 0.9}"


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.corpus: Path = options.corpus.resolve()

    def run(self, *arguments: object) -> Json:
        command = [str(self.options.runner), *map(str, arguments), "--device", self.options.device, "--json"]
        return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))

    def train(self, config: str, name: str, *settings: str) -> Json:
        for part, noise in (("train", "train"), ("test", "known")):
            files = {"clean": str(self.corpus / "speech" / part), "noise": str(self.corpus / "noise" / noise)}
            settings += (f"data.{part}={json.dumps(files)}",)
        changes = (f"--set={setting}" for setting in (*settings, *self.options.set))
        summary = self.run("--config", ROOT / "configs" / f"{config}.yaml", "--out", self.scratch / name, *changes)
        for file in ("summary.json", "metrics.jsonl", "report.html"):
            (self.options.out / f"{name}-{file}").write_bytes((self.scratch / name / file).read_bytes())
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in summary["timing"].items())
        print(f"\n{name}: {summary['seconds']:.1f} s ({stages}) on {summary['device_description']}")
        return summary

    def evaluate(self, name: str, noise: str, *flags: object, speech: Path | None = None) -> Json:
        files = ("--input", speech or self.corpus / "speech" / "test", "--noise", self.corpus / "noise" / noise)
        return self.run("evaluate", "--model", self.scratch / name, *files, *flags)

    def clips(self, name: str, count: int | None) -> Clips:
        """Each is [clean, noisy, enhanced][sample]."""
        speech, written = self.scratch / "chosen", self.scratch / "clips"
        speech.mkdir()
        files = sorted((self.corpus / "speech" / "test").rglob("*.flac"))
        for i, file in enumerate(files[:: max(1, len(files) // (count or len(files)))]):
            (speech / f"{i:03}.flac").symlink_to(file)
        self.evaluate(name, "known", "--output", written, speech=speech)
        return {
            file.stem: np.stack(
                [wavfile.read(written / kind / file.name)[1] for kind in ("clean", "noisy", "enhanced")]
            )
            for file in sorted((written / "clean").iterdir())
        }


def show(label: str, after: Json, before: Json) -> None:
    print(f"  {label:<22} LSD before, after   segmental SNR before, after")
    for ours, theirs in [*zip(after["by_snr"], before["by_snr"], strict=True), (after, before)]:
        name = f"{ours['snr']:g} dB" if "snr" in ours else "mean"
        lsd, snr = (f"{theirs[key]:6.2f} {ours[key]:6.2f}" for key in ("lsd", "segmental_snr"))
        print(f"  {name:>22}     {lsd}                 {snr}", flush=True)


def reaches(label: str, value: float, least: float) -> bool:
    print(f"  {'ok  ' if value >= least else 'MISS'} {label}: {value:.3f} (target {least:g})", flush=True)
    return value >= least


def raises_stoi(clips: Clips) -> bool:
    from pystoi import stoi

    scores = {name: [stoi(clean, wave, RATE) for wave in others] for name, (clean, *others) in clips.items()}
    for band in sorted({name.rpartition("_")[2] for name in scores}, key=lambda band: float(band[:-2])):
        before, after = np.mean([pair for name, pair in scores.items() if name.endswith(f"_{band}")], axis=0)
        print(f"  STOI at {band:>5}: {before:.3f} before, {after:.3f} after")
    before, after = np.mean(list(scores.values()), axis=0)
    return reaches(
        f"STOI of {len(scores)} clips, {before:.3f} before and {after:.3f} after, gains", after - before, 1e-3
    )


def score(bench: Bench, config: str) -> tuple[Json, Json]:
    """The summary, and the evaluation on new kinds of noise."""
    summary = bench.train(config, config)
    show("known noises", summary["test"], summary["baseline"]["test"])
    new = bench.evaluate(config, "new")
    show("new noises", new, new["baseline"])
    return summary, new


def classic(bench: Bench) -> list[bool]:
    summary, _ = score(bench, "speech_classic")
    for label, flag in (
        ("known, equalised", "--equalize"),
        ("known, gain limited", "--set=data.audio.limit_gain=true"),
    ):
        variant = bench.evaluate("speech_classic", "known", flag)
        show(label, variant, variant["baseline"])
    after, before = summary["test"], summary["baseline"]["test"]
    at_0 = [next(band for band in side["by_snr"] if band["snr"] == 0)["segmental_snr"] for side in (after, before)]
    return [
        reaches("LSD cut on known noises", before["lsd"] - after["lsd"], 4),
        reaches("segmental SNR gain at 0 dB", at_0[0] - at_0[1], 4),
    ]


def best(bench: Bench) -> list[bool]:
    summary, new = score(bench, "speech")
    after, before = summary["test"], summary["baseline"]["test"]
    checks = [
        reaches("LSD cut on known noises", before["lsd"] - after["lsd"], 5),
        reaches("segmental SNR gain on known noises", after["segmental_snr"] - before["segmental_snr"], 5),
        reaches("LSD cut on new noises", new["baseline"]["lsd"] - new["lsd"], 3.5),
        reaches("seconds to spare, of 180", 180 - summary["seconds"], 0),
    ]
    if importlib.util.find_spec("pystoi"):
        return [*checks, raises_stoi(bench.clips("speech", None))]
    # STOI ignores the level, so each clip may use all 16 bits.
    clips = bench.clips("speech", SAVED_CLIPS).items()
    packed: dict[str, Any] = {
        name: np.round(clip * 32767 / np.abs(clip).max()).astype(np.int16) for name, clip in clips
    }
    np.savez_compressed(bench.options.out / "clips.npz", **packed)
    print(f"  STOI is not measured, since there is no pystoi. Run --stoi {bench.options.out / 'clips.npz'} elsewhere.")
    return checks


def pretraining(bench: Bench) -> list[bool]:
    for name, settings in (("short", SHORT_RUN), ("short_pretrained", (*SHORT_RUN, PRETRAINING))):
        test = bench.train("speech_classic", name, *settings)["test"]
        print(f"  test loss {test['loss']:.4f}, LSD {test['lsd']:.2f}, segmental SNR {test['segmental_snr']:.2f}")
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--corpus", type=Path, default=ROOT / "configs" / "corpus")
    add_runner_option(parser)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "speech", help="gets the summaries and reports")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change every run's config")
    parser.add_argument("--stoi", type=Path, metavar="CLIPS", help="only measure STOI on saved clips")
    options = parser.parse_args()
    if options.stoi:
        return int(not raises_stoi({name: clip.astype(np.float32) for name, clip in np.load(options.stoi).items()}))
    options.out.mkdir(parents=True, exist_ok=True)
    jobs = dict(zip(PARTS, (best, classic, pretraining), strict=True))
    checks = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            try:
                checks += jobs[part](Bench(options, Path(scratch)))
            except subprocess.CalledProcessError as error:
                print(f"  MISS {part}: the runner exited with {error.returncode}")
                checks.append(False)
    return int(not all(checks))


if __name__ == "__main__":
    sys.exit(main())

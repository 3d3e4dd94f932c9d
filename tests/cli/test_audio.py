"""Sound as data, and its enhancement, against NumPy."""

import base64
import os
import re
import select
import struct
import subprocess
import zlib

import numpy as np
import pytest
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore:Chunk .non-data. not understood")

RATE, FRAME, HOP, BINS = 8000, 256, 128, 129
ZERO = {"type": "Uniform", "low": -1e-30, "high": 1e-30}
PASS_THROUGH = [{"type": "Linear", "init": ZERO, "bias": False}, {"type": "InputSkip", "first_column": 5 * BINS}]


def voice(seed, samples=4000, rate=RATE):
    """Harmonics that swell and fade."""
    time = np.arange(samples) / rate
    pitch = np.random.default_rng(seed).uniform(120, 260)
    return 0.1 * np.sin(4 * np.pi * time) ** 2 * sum(np.sin(2 * np.pi * k * pitch * time) / k for k in range(1, 8))


def hiss(seed, samples=4000):
    return np.random.default_rng(seed).normal(scale=0.03, size=samples)


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, samples if samples.dtype == np.int16 else samples.astype(np.float32))
    return path


def read(path):
    return wavfile.read(path)[1].astype(float)


def spectra(wave, floor=1e-12):
    frames = (len(wave) + FRAME - 1) // HOP
    padded = np.pad(wave, (FRAME - HOP, FRAME), "symmetric")
    cut = np.stack([padded[i * HOP : i * HOP + FRAME] for i in range(frames)]) * np.hamming(FRAME)
    return np.log(np.maximum(np.abs(np.fft.rfft(cut)) ** 2, floor * np.sum(np.hamming(FRAME) ** 2)))


def distance(clean, other):
    floor = np.mean(clean**2) / 1e4
    return np.sqrt(np.mean((spectra(clean, floor) - spectra(other, floor)) ** 2, axis=1)).mean() * 10 / np.log(10)


def segmental_snr(clean, other):
    frames = [slice(start, start + FRAME) for start in range(0, len(clean) - FRAME + 1, HOP)]
    return np.mean(
        [np.clip(10 * np.log10(np.sum(clean[f] ** 2) / np.sum((other - clean)[f] ** 2)), -10, 35) for f in frames]
    )


def pfile(sentences, labels=0):
    counts = [len(sentence) for sentence in sentences]
    header = f"-pfile_header version 0 size 32768\n-num_sentences {len(counts)}\n-num_frames {sum(counts)}\n"
    header += f"-num_features {sentences[0].shape[1]}\n-num_labels {labels}\n-end\n"
    rows = (
        struct.pack(">2i", i, j) + frame.astype(">f4").tobytes() + bytes(4 * labels)
        for i, sentence in enumerate(sentences)
        for j, frame in enumerate(sentence)
    )
    return header.encode().ljust(32768, b"\0") + b"".join(rows) + np.cumsum([0, *counts]).astype(">i4").tobytes()


def config_of(train, model, lr=0, **data):
    optimizer = {"type": "Adam", "lr": lr}
    settings = {"epochs": 1, "batch_size": 64, "precision": "fp32"}
    return {"data": {"train": train} | data, "model": model, "loss": "MSE", "optimizer": optimizer, "train": settings}


@pytest.fixture
def pairs(runner):
    for i in range(4):
        write(runner.folder / "clean" / f"{i}.wav", voice(i))
        write(runner.folder / "noisy" / f"{i}.wav", voice(i) + hiss(i))
    return {"noisy": runner.folder / "noisy", "clean": runner.folder / "clean"}


@pytest.fixture
def mixing(runner, pairs):
    return {"clean": pairs["clean"], "noise": write(runner.folder / "noise" / "hiss.wav", hiss(9, 3000)).parent}


def test_a_model_that_harms_the_speech_gets_a_warning(runner, mixing):
    untrained = runner.train(config_of(mixing, ["Linear"], audio={"snr": [0, 20]}))
    before, after = (
        {level["snr"]: level["segmental_snr"] for level in scores["validation"]["by_snr"]}
        for scores in (untrained.summary["baseline"], untrained.summary)
    )
    assert (
        f"input SNR of 20 dB, the segmental SNR falls from {before[20]:.1f} to {after[20]:.1f} dB" in untrained.stderr
    )
    harmless = config_of(
        mixing,
        [{"type": "Linear", "units": 4}, "ReLU", "Linear", "Sigmoid"],
        0.02,
        audio={"snr": [-5], "target": "gain"},
    )
    assert "makes some speech worse" not in runner.train(harmless, "train.epochs=10").stderr


def enhance(runner, run, source, target, *flags, device="cpu"):
    runner("predict", "--model", run.folder, "--input", source, "--output", target, "--device", device, *flags)
    return runner.folder / target


@pytest.mark.parametrize("audio", [{"limit_gain": False}, {"hop": 100, "full_scale": 32768}])
def test_resynthesis_returns_the_input(runner, pairs, device, audio):
    run = runner.train(config_of(pairs, PASS_THROUGH, audio=audio))
    loud = np.random.default_rng(0).uniform(-1, 1, size=(5001, 2))
    waves = {"loud": loud, "voice": voice(1), "one": hiss(0, 1), "short": hiss(0, 100), "none": hiss(0, 0)}
    waves |= {"silent": np.zeros(900), "sub/whole": (loud[:, 0] * 32767).astype(np.int16)}
    for name, wave in waves.items():
        write(runner.folder / "in" / f"{name}.wav", wave)
    output = enhance(runner, run, "in", "out", device=device)
    for name, wave in waves.items():
        result = wavfile.read(output / f"{name}.wav")[1]
        assert result.shape == wave.shape and (result.dtype == np.int16) == (wave.dtype == np.int16)
        np.testing.assert_allclose(result, wave, atol=1 if wave.dtype == np.int16 else 1e-5, rtol=0, err_msg=name)


def test_other_rates_and_formats_keep_their_length(runner, pairs):
    run = runner.train(config_of(pairs, PASS_THROUGH))
    stereo = np.column_stack([voice(1, 22051, 44100), voice(2, 22051, 44100)])
    compressed = enhance(runner, run, write(runner.folder / "cd.wav", stereo, 44100), "cd.flac")
    assert compressed.read_bytes()[:4] == b"fLaC"
    rate, result = wavfile.read(enhance(runner, run, compressed, "back.wav"))
    assert rate == 44100
    np.testing.assert_allclose(result / 32768, stereo, atol=1e-3)
    for samples in (0, 1, 7):
        tiny = write(runner.folder / "tiny.wav", hiss(0, samples), 44100)
        assert len(read(enhance(runner, run, tiny, "tiny-out.wav"))) == samples


def piped(runner, run, content, output="-"):
    arguments = ["predict", "--model", run.folder, "--input", "-", "--output", output, "--device=cpu"]
    with runner.start(*arguments, stdin=subprocess.PIPE, text=False) as process:
        result, messages = process.communicate(content)
    assert process.returncode == 0 and b"Warning" not in messages, messages
    return result


@pytest.mark.parametrize(
    ("rate", "audio"),
    [(8000, {}), (44100, {"hop": 100, "context": 2, "noise_frames": 40}), (8000, {"context": 0, "noise_frames": 0})],
)
def test_pieces_give_what_the_whole_gives(runner, pairs, rate, audio):
    """A short file is one piece, and a pipe brings it in many."""
    run = runner.train(config_of(pairs, ["Linear"], audio=audio | {"limit_gain": False}))
    length = 3 * rate + 17
    stereo = np.column_stack([voice(i, length, rate) + hiss(i, length) * np.linspace(1, 3, length) for i in (1, 2)])
    source = write(runner.folder / "in.wav", stereo, rate)
    whole = read(enhance(runner, run, source, "whole.wav"))
    pieces = np.frombuffer(piped(runner, run, source.read_bytes())[44:], "<f4").reshape(-1, 2)
    np.testing.assert_allclose(pieces, whole, atol=1e-4 * whole.std(), rtol=0)


@pytest.mark.parametrize("zeros", [500, RATE - 700, RATE - 100, 2 * RATE + 300])
def test_pieces_keep_the_noise_estimate_that_follows_a_silence(runner, pairs, zeros):
    run = runner.train(config_of(pairs, ["Linear"], audio={"limit_gain": False}))
    sound = np.concatenate([np.zeros(zeros), hiss(1, 2 * RATE) * np.linspace(1, 9, 2 * RATE)])
    source = write(runner.folder / "in.wav", sound)
    whole = read(enhance(runner, run, source, "whole.wav"))
    pieces = np.frombuffer(piped(runner, run, source.read_bytes())[44:], "<f4")
    np.testing.assert_allclose(pieces, whole, atol=1e-4 * whole.std(), rtol=0)


def test_a_pipe_takes_and_gives_other_formats_too(runner, pairs):
    run = runner.train(config_of(pairs, PASS_THROUGH))
    flac = enhance(runner, run, "noisy/0.wav", "0.flac").read_bytes()
    result = runner.write("out.wav", piped(runner, run, flac))
    np.testing.assert_allclose(read(result) / 32768, read(pairs["noisy"] / "0.wav"), atol=1e-4)
    (runner.folder / "pipe.flac").symlink_to("/dev/stdout")
    assert piped(runner, run, (pairs["noisy"] / "0.wav").read_bytes(), "pipe.flac")[:4] == b"fLaC"


@pytest.mark.parametrize(("rate", "delay"), [(8000, 0.25), (16000, 0.5), (48000, 0.5)])
def test_a_pipe_is_answered_within_the_stated_delay(runner, pairs, rate, delay):
    run = runner.train(config_of(pairs, PASS_THROUGH))
    content = write(runner.folder / "live.wav", np.zeros(3 * rate, np.int16), rate).read_bytes()
    endless = b"RIFF\xff\xff\xff\xff" + content[8:40] + b"\xff\xff\xff\xff"
    arguments = ["predict", "--model", run.folder, "--input=-", "--output=-", "--device=cpu", "--quiet"]
    with runner.start(*arguments, stdin=subprocess.PIPE, text=False, bufsize=0) as process:
        process.stdin.write(endless)
        received, step = 0, rate // 100
        for sent in range(step, 3 * rate + 1, step):
            process.stdin.write(bytes(2 * step))
            while received < 44 + 2 * (sent - delay * rate):
                assert select.select([process.stdout], [], [], 20)[0], f"Nothing comes after {sent} samples."
                received += len(os.read(process.stdout.fileno(), 1 << 20))
        rest, messages = process.communicate()
    assert received + len(rest) == len(content) and messages == b""


def test_a_pfile_needs_no_sentence_table(runner):
    sentences = [np.random.default_rng(frames).normal(size=(frames, 4)) for frames in (30, 0, 20, 1)]
    full, bare = runner.write("full.pfile", pfile(sentences)), runner.write("bare.pfile", pfile(sentences)[:-20])
    runs = [
        runner.train(config_of({"noisy": file, "clean": file}, ["Linear"], 0.01, validation=0)) for file in (full, bare)
    ]
    assert runs[0].model_bytes == runs[1].model_bytes
    assert enhance(runner, runs[0], full, "a").read_bytes() == enhance(runner, runs[0], bare, "b").read_bytes()
    mixed = runner.write("mixed.pfile", bare.read_bytes()[:-24] + bare.read_bytes()[32768:][:24])
    assert "Row 50 is of sentence 0" in runner.error(
        "predict", "--model", runs[0].folder, "--input", mixed, "--output=c"
    )


def test_inputs_are_context_frames_and_the_noise_estimate(runner, pairs, device):
    """Waves and the Pfiles of NumPy's spectra give one model, whose output NumPy can repeat."""
    noisy, clean = ([read(pairs[kind] / f"{i}.wav") for i in range(4)] for kind in ("noisy", "clean"))
    features = [spectra(wave) for wave in noisy]
    files = {
        "noisy": runner.write("noisy.pfile", pfile(features, labels=1)),
        "clean": runner.write("clean.pfile", pfile([spectra(wave, np.mean(wave**2) / 1e4) for wave in clean])),
    }
    from_waves, run = (
        runner.train(config_of(train, ["Linear"], validation=0), device=device) for train in (pairs, files)
    )
    assert from_waves.summary["train"]["rmse"] == pytest.approx(run.summary["train"]["rmse"], rel=1e-4)
    assert run.summary["train"]["lsd"] is None

    mean, deviation = np.concatenate(features).mean(axis=0), np.concatenate(features).std(axis=0)
    outputs = []
    for sentence in features:
        scaled = (sentence - mean) / deviation
        padded = np.pad(scaled, ((5, 5), (0, 0)), "edge")
        inputs = [np.concatenate([padded[i : i + 11].ravel(), scaled[:6].mean(axis=0)]) for i in range(len(scaled))]
        outputs.append(inputs @ run.weights["0.weight"].T + run.weights["0.bias"])
    targets = (np.concatenate([spectra(wave, np.mean(wave**2) / 1e4) for wave in clean]) - mean) / deviation
    outputs = np.concatenate(outputs)
    for flags, factor in (([], 1), (["--equalize"], targets.std() / outputs.std())):
        written = enhance(runner, run, files["noisy"], "out.pfile", *flags, device=device).read_bytes()
        rows = np.frombuffer(written, ">f4", len(outputs) * (2 + BINS), 32768).reshape(len(outputs), -1)
        np.testing.assert_allclose(rows[:, 2:], factor * outputs * deviation + mean, atol=2e-3)
    assert runner.json("evaluate", "--model", run.folder, "--input", files["noisy"], "--targets", "out.pfile")[
        "rows"
    ] == len(rows)


def test_mixes_have_their_ratios_and_metrics_match_numpy(runner, mixing, device):
    model = [{"type": "Linear", "units": 32}, "ReLU", "Linear", PASS_THROUGH[1]]
    audio = {"snr": [0, 10], "floor_db": 50, "mixes": 8, "vary_speed": 0.1, "vary_level": 3, "vary_tilt": 0.2}
    run = runner.train(config_of(mixing, model, 2e-3, audio=audio, test=mixing), "train.epochs=20", device=device)
    command = ["evaluate", "--model", run.folder, "--input", mixing["clean"], "--noise", mixing["noise"]]
    result = runner.json(*command, "--output", "clips")
    assert result["lsd"] == pytest.approx(run.summary["test"]["lsd"], rel=1e-3)
    assert result["lsd"] < result["baseline"]["lsd"] - 5
    assert result["segmental_snr"] > result["baseline"]["segmental_snr"] + 2

    for band, before in zip(result["by_snr"], result["baseline"]["by_snr"], strict=True):
        names = [f"{i}_{band['snr']:g}dB.wav" for i in range(4)]
        clean, noisy, enhanced = (
            [read(runner.folder / "clips" / kind / name) for name in names] for kind in ("clean", "noisy", "enhanced")
        )
        assert not clean[0][:1024].any() and noisy[0][:1024].all()
        clean, noisy, enhanced = (np.array(waves)[:, 1024:] for waves in (clean, noisy, enhanced))
        np.testing.assert_allclose(clean[2], voice(2), atol=1e-7)
        ratios = 10 * np.log10(np.sum(clean**2, axis=1) / np.sum((noisy - clean) ** 2, axis=1))
        np.testing.assert_allclose(ratios, band["snr"], atol=1e-3)
        for metrics, waves in ((band, enhanced), (before, noisy)):
            assert metrics["lsd"] == pytest.approx(np.mean(list(map(distance, clean, waves))), abs=1e-3)
            assert metrics["segmental_snr"] == pytest.approx(np.mean(list(map(segmental_snr, clean, waves))), abs=1e-3)

    assert [band["snr"] for band in runner.json(*command, "--set", "data.audio.snr=[3]")["by_snr"]] == [3]
    assert "segmental SNR before" in runner(*command).stdout
    images = re.findall(r'src="data:image/png;base64,([^"]+)"', (run.folder / "report.html").read_text())
    assert len(images) == 9
    png = base64.b64decode(images[0], validate=True)
    width, height = struct.unpack(">2I", png[16:24])
    assert (width, height) == (41, BINS)
    packed, at = b"", 8
    while at < len(png):
        size, kind = struct.unpack(">I4s", png[at : at + 8])
        packed += png[at + 8 : at + 8 + size] if kind == b"IDAT" else b""
        at += size + 12
    assert len(zlib.decompress(packed)) == (width + 1) * height


def test_gains_scale_the_noisy_magnitudes(runner, pairs):
    half = [PASS_THROUGH[0], "Sigmoid"]
    run = runner.train(config_of(pairs, half, audio={"target": "gain", "floor_db": 200}, validation=0))
    noisy, clean = ([read(pairs[kind] / f"{i}.wav") for i in range(4)] for kind in ("noisy", "clean"))
    gains = [
        np.minimum(1, np.exp((spectra(ours) - spectra(theirs)) / 2)) for ours, theirs in zip(clean, noisy, strict=True)
    ]
    assert run.summary["train"]["loss"] == pytest.approx(np.mean((np.array(gains) - 0.5) ** 2), rel=1e-4)
    assert run.summary["train"]["lsd"] == pytest.approx(
        np.mean(list(map(distance, clean, np.array(noisy) / 2))), abs=1e-3
    )
    np.testing.assert_allclose(read(enhance(runner, run, "noisy/0.wav", "out.wav")), noisy[0] / 2, atol=1e-5)
    assert "gains" in runner.error("predict", "--model", run.folder, "--input", "noisy", "--output", "o", "--equalize")


def test_a_run_repeats_on_any_number_of_threads_and_follows_the_seed(runner, mixing):
    run = runner.train(config_of(mixing, PASS_THROUGH, audio={"mixes": 3, "vary_speed": 0.2}))
    assert runner.train(run.folder / "config.yaml", env={"LAMINA_THREADS": "3"}).model_bytes == run.model_bytes
    assert runner.train(run.folder / "config.yaml", "data.split_seed=5").summary["train"] != run.summary["train"]


def test_a_sweep_gives_an_ensemble_that_enhances(runner, mixing):
    sweep = {"space": {"optimizer.lr": [1e-4, 1e-3]}, "ensemble": 2, "metric": "validation.lsd"}
    run = runner.train(config_of(mixing, PASS_THROUGH, test=mixing) | {"sweep": sweep})
    result = runner.json("evaluate", "--model", run.folder, "--input", mixing["clean"], "--noise", mixing["noise"])
    assert result["lsd"] == pytest.approx(run.summary["test"]["lsd"])
    assert len(read(enhance(runner, run, "noisy/0.wav", "out.wav", "--equalize"))) == 4000


def test_mistakes_are_explained(runner, pairs, mixing):
    def refusal(train, *settings):
        return runner.error(*runner.training(config_of(train, ["Linear"]), *settings, out="refused"))

    good = pfile([np.ones((3, 4)), np.ones((2, 4))])
    for content, cause in (
        (good[:-1], "calls for"),
        (good.replace(b"-num_frames 5", b"-num_frames x"), "-num_frames"),
        (good[:-8] + struct.pack(">2i", 2, 5), "is not frame"),
        (pfile([np.ones((2, 4)), np.ones((3, 4))]), "2 frames in sentence 0"),
        (pfile([np.ones((3, 4)), np.full((2, 4), np.nan)]), "not finite"),
    ):
        assert cause in refusal({"noisy": runner.write("a.pfile", good), "clean": runner.write("b.pfile", content)})
    assert "{clean, noise}" in refusal({"clean": pairs["clean"]})
    assert "for tables" in refusal(pairs, "data.target=y")
    assert "even number" in refusal(pairs, "data.audio.frame=255")
    assert "only silence" in refusal(mixing | {"noise": write(runner.folder / "quiet.wav", np.zeros(99))})

    run = runner.train(config_of(pairs, ["Linear"]))
    predict = ["predict", "--model", run.folder, "--input"]
    assert "--output" in runner.error(*predict, "noisy/0.wav")
    assert "which this command reads" in runner.error(*predict, "noisy", "--output", "noisy")
    assert "inside the other" in runner.error(*predict, "noisy", "--output", "noisy/better")
    assert "tell the format" in runner.error(*predict, "noisy/0.wav", "--output", "out.txt")
    assert "cannot be read as sound" in runner.error(*predict, runner.write("x.wav", "no sound"), "--output", "o.wav")
    assert "not finite" in runner.error(
        *predict, write(runner.folder / "n.wav", np.full(9, np.nan)), "--output", "o.wav"
    )
    cut = runner.write("cut.wav", (pairs["noisy"] / "0.wav").read_bytes()[:5000])
    assert "earlier than its header says" in runner(*predict, cut, "--output", "o.wav").stderr
    assert "spectra" in runner.error("export", "--model", run.folder, "--onnx", "model.onnx")

    write(pairs["clean"] / "1.wav", voice(1, 2000))
    assert "must be aligned" in refusal(pairs)
    (pairs["clean"] / "1.wav").unlink()
    assert "no file '1'" in refusal(pairs)


@pytest.mark.parametrize(("samples", "level"), [(4 * HOP, 0), (16 * HOP, 0), (16 * HOP, 8 / 32768)])
def test_digital_silence_is_no_noise_estimate(runner, pairs, samples, level):
    """The model passes its noise estimate on, so the loudness of its output shows that estimate."""
    model = [PASS_THROUGH[0], {"type": "InputSkip", "first_column": 11 * BINS}]
    run = runner.train(
        {"data": {"train": pairs, "validation": 0}, "model": model, "train": {"epochs": 1}}, "optimizer.lr=1e-30"
    )
    loudness = []
    for wave in [hiss(1), np.concatenate([np.full(samples, level), hiss(1)])]:
        runner(
            "predict", "--model", run.folder, "--input", write(runner.folder / "in.wav", wave), "--output", "out.wav"
        )
        loudness.append(read(runner.folder / "out.wav")[-2000:].std())
    assert loudness[1] == pytest.approx(loudness[0], rel=0.2)

"""Files that are well formed but make no sense, of the kinds that the fuzz targets found."""

import ctypes
import json
import struct
import zlib

from support import ROOT

SAMPLES = ROOT / "tests" / "fuzz" / "samples"
CHECKPOINT = "checkpoint.safetensors"


def checksum(content):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return b"%016x" % xxh3(content, len(content))


class StoredFile:
    """A safetensors file to edit. `metadata` holds the entries that are JSON, parsed."""

    def __init__(self, path):
        self.path = path
        content = path.read_bytes()
        end = 8 + int.from_bytes(content[:8], "little")
        self.header, self.data = json.loads(content[8:end]), bytearray(content[end:])
        texts = self.header["__metadata__"]
        self.metadata = {key: json.loads(text) for key, text in texts.items() if text[0] in "[{"}

    def set(self, place, value):
        """`place` is a path into the metadata, or a tensor of doubles and an index. Its parts are joined by slashes."""
        *parents, last = [int(part) if part.isdigit() else part for part in place.split("/")]
        if parents[0] in self.header:
            struct.pack_into("d", self.data, self.header[parents[0]]["data_offsets"][0] + 8 * last, value)
            return
        node = self.metadata
        for part in parents:
            node = node[part]
        node[last] = value

    def save(self):
        """With a checksum that fits, where the file has one."""
        texts = self.header["__metadata__"]
        texts |= {key: json.dumps(value) for key, value in self.metadata.items()}
        header = json.dumps(self.header, separators=(",", ":")).encode()
        content = len(header).to_bytes(8, "little") + header + self.data
        if "checksum" in texts:
            start, _, rest = content.partition(texts["checksum"].encode())
            content = start + checksum(rest) + rest
        self.path.write_bytes(content)


def refusals(runner, path, edits, *command):
    """Makes each edit in turn, and checks that the command names the file and the cause."""
    original = path.read_bytes()
    for changes, cause in edits:
        file = StoredFile(path)
        for place, value in changes.items():
            file.set(place, value)
        file.save()
        message = runner.error(*command, "--device=cpu")
        assert path.name in message, changes
        assert cause in message, changes
        path.write_bytes(original)


def test_a_checkpoint_of_a_state_that_no_run_reaches_is_refused(runner):
    run = runner.train(SAMPLES / "single.yaml", "train.epochs=2", out="run")
    edits = [
        ({"about/config/train/epochs": 2**63 - 1}, "epochs"),
        ({"about/config/train/batch_size": 0}, "batch_size"),
        ({"trials/0/steps": 2}, "steps and epochs"),
        ({"trials/0/steps": 9}, "steps and epochs"),
        ({"trials/0/status": "diverged"}, "status"),
        ({"trials/0/slots": ["weights"]}, "lacks"),
    ]
    refusals(runner, run.folder / CHECKPOINT, edits, "--resume", "--out=run", "--set=train.epochs=4")


def test_a_checkpoint_of_a_state_that_no_sweep_reaches_is_refused(runner):
    run = runner.train(SAMPLES / "sweep.yaml", out="run")
    # The table holds four points of two coordinates, and then each trial's status, rungs, group, and so on.
    edits = [
        ({"about/config": {"train": run.config["train"]}}, "not the run that was saved"),
        ({"table/0": float("nan")}, "table of trials"),
        ({"table/1": 2}, "table of trials"),
        ({"table/8": 7}, "table of trials"),
        ({"table/11": 1e300}, "table of trials"),
        ({"about/search/errors": []}, "table of trials"),
        ({"about/search/chosen": 5}, "round"),
        ({"about/search/round_start": -1}, "round"),
        ({"about/search/round_start": 2, "about/search/chosen": 2}, "has not begun"),
        ({"about/search/shelf/0": -1}, "has not begun"),
        ({"about/search/shelf/0": 4}, "has not begun"),
        ({"trials/0/slots": [], "trials/1/slots": []}, "weights of the best"),
    ]
    refusals(runner, run.folder / CHECKPOINT, edits, "--resume", "--out=run")


def test_a_sweep_reads_data_that_it_cannot_use_only_once(runner):
    settings = ["--set=data.validation=0.99", "--set=data.target=kind"]
    result = runner("check", "--config", SAMPLES / "sweep.yaml", *settings, "--device=cpu", code=2)
    assert "too few rows" in result.stderr
    assert result.stderr.count("The task is") == 1


def test_a_damaged_cache_is_made_again_or_refused(runner):
    runner.environment["LAMINA_CACHE"] = str(runner.folder)
    command = ["check", "--config", SAMPLES / "streamed.yaml", "--device=cpu"]
    runner(*command)
    (cache,) = runner.folder.glob("data/*.table")
    content = cache.read_bytes()
    offset, _, ending = content[-56:].split(b" ", 2)
    numbers, description = content[: int(offset)], content[int(offset) : -56]

    for old, new in [(b'"rows":[24]', b'"rows":[]'), (b"[24]", b"[25]"), (b'"place":1', b'"place":99')]:
        changed = description.replace(old, new)
        cache.write_bytes(numbers + changed + b" ".join([offset, checksum(changed), ending]))
        assert "Converting" in runner(*command).stderr
        assert cache.read_bytes() == content

    forged = b"\x42" * len(numbers)
    changed = description.replace(b"%d" % zlib.crc32(numbers), b"%d" % zlib.crc32(forged))
    cache.write_bytes(forged + changed + b" ".join([offset, checksum(changed), ending]))
    assert f"{cache}: This cache is damaged" in runner.error(*command)


def test_data_takes_no_number_that_a_model_file_could_not_hold(runner):
    for setting in ("missing=[.nan]", "label_map={cat: .inf}", "test={from: 1, to: .inf}"):
        assert "finite" in runner.error("check", "--config", SAMPLES / "single.yaml", f"--set=data.{setting}")

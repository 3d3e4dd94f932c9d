import re
from html.parser import HTMLParser

import pytest
import samples
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

HOSTILE = "<script>alert('x')</script>&amp;"


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.source = (run.folder / "report.html").read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_users_text_stays_text_and_nothing_is_loaded(runner):
    config, columns = samples.classification(runner, (HOSTILE, '"><img src=x>'))
    samples.write_csv(config["data"]["train"], columns | {"<b>bold</b>": columns["a"] ** 2})
    page = Page(runner.train(config))
    assert {HOSTILE, '"><img src=x>', "<b>bold</b>"} <= set(page.texts)
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & {name for name, _ in page.attributes}
    assert not re.search(r"url\(|@import", page.source)


def test_a_classifier_shows_its_confusion_matrix(runner):
    run = runner.train(samples.classification(runner)[0])
    texts = Page(run).texts
    assert f"{run.summary['test']['accuracy']:#.4g}" in texts
    counts = [text for text in texts[texts.index("recall") : texts.index("precision")] if text.isdigit()]
    assert counts == [str(count) for row in run.summary["test"]["confusion"] for count in row if count]


@pytest.mark.parametrize(
    "settings", [[], ["train.epochs=1", "data.validation=0", "data.test=0"], ["train.epochs=5000"]]
)
def test_a_regressor_shows_predicted_against_actual(runner, settings):
    page = Page(runner.train(samples.regression(runner)[0], *settings))
    assert {"Learning curves", "actual y", "predicted", "Model", "Data", "Timing"} <= set(page.texts)
    assert page.tags.count("svg") == 5
    assert not any(re.search("nan|inf", value) for name, value in page.attributes if name in ("d", "x", "y"))
    assert len(page.source) < 100_000


def test_tensorboard_reads_the_curves_of_a_resumed_run(runner):
    config, _ = samples.regression(runner)
    assert not list(runner.train(config, "train.validate_every=5", out="run").folder.glob("*tfevents*"))
    run = runner.train(
        config, "train.validate_every=5", "train.epochs=200", "train.tensorboard=true", out="run", resume=True
    )
    events = EventAccumulator(str(run.folder)).Reload()
    for part in ("train", "validation"):
        expected = {epoch["epoch"]: epoch[part]["loss"] for epoch in run.epochs if part in epoch}
        scalars = events.Scalars(f"loss/{part}")
        assert [scalar.step for scalar in scalars] == list(expected)
        assert [scalar.value for scalar in scalars] == pytest.approx(list(expected.values()))

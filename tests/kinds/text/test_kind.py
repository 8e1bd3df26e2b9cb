from samples import sentences

from oodit import Detector
from oodit.core import limits

ODD_TEXTS = ["", "word " * 20_000, "🙂🙂", "今日は雨ですか", "  Mixed CASE, déjà vu  "]


def test_text_without_a_download(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_CHARACTERS", 50_000)
    table = (
        Detector(["raw:knn"])
        .fit(sentences(100)[0])
        .inspect(["will it rain in 17 days", *ODD_TEXTS])
    )
    assert list(table.verdict) == [
        "known",
        "unknown",
        "unreadable",
        "unknown",
        "unknown",
        "unknown",
    ]

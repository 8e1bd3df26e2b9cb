from samples import sentences

from oodit import Detector

ODD_TEXTS = ["", "word " * 2_000_001, "🙂🙂", "今日は雨ですか", "  Mixed CASE, déjà vu  "]


def test_text_without_a_download(offline):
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

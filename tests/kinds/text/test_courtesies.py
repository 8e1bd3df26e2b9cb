import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import sentences, tiny_text_model

from oodit import Detector, score_report
from oodit.kinds.text.courtesies import without_courtesies

GREETINGS = ["", "hi ", "Hi there, ", "Dear Mr. Jones,\n\nI hope you are well. ", "Bonjour, "]
GREETINGS += ["Dear Sir or Madam,\n", "Happy Monday! "]
CLOSINGS = [
    "",
    " thanks",
    "?",
    ". Thanks for your help",
    " Best regards, Alex",
    "\n\nKind regards,\nSam Smith\nHead of Sales",
    ", thanks in advance! Have a nice day.\nSent from my iPhone",
]


@pytest.mark.parametrize(
    "message", ["where is order 3.5", "Fly Ann to Paris, France", "pay -2 now"]
)
def test_every_wrapping_comes_off(message):
    for greeting, closing in itertools.product(GREETINGS, CLOSINGS):
        assert without_courtesies(greeting + message + closing) == message


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello there",
        "Hi, thanks",
        "?!",
        "oh, thanks",
        "thanks for the refund, but it is short",
        "Dear customers are leaving us",
        "I need help, my card is gone",
        "high fees are why I left",
        "Best Western, two nights",
        "今日は雨ですか",
    ],
)
def test_what_is_no_courtesy_stays(text):
    assert without_courtesies(text) == text


@given(st.lists(st.sampled_from([*GREETINGS, *CLOSINGS, "zebra ", "\n", ".", "Ann ", "é,"])))
def test_only_the_ends_go_and_never_a_word_of_the_message(pieces):
    text = "".join(pieces) + " my zebra has lost its stripes " + "".join(pieces[::-1])
    bare = without_courtesies(text)
    assert "my zebra has lost its stripes" in bare
    assert bare in text


@pytest.mark.parametrize("options", [None, {}, {"text": "message"}, {"kind": "text"}])
def test_courtesies_change_no_rate(options):
    known, new = sentences(600)[0], sentences(900, 1)[0]
    detector = Detector(["raw:knn", "pca:residual"], **options or {})
    detector.fit(known if options is None else pd.DataFrame({"message": known}))
    wrapped = [f"Hello team,\n{text}\nMany thanks, Jo" for text in new]
    np.testing.assert_array_equal(detector.p_value(wrapped), detector.p_value(new))
    assert 0.01 < detector.is_outlier(wrapped).mean() < 0.09
    assert detector.is_outlier(["Hello team,\nqué hora es en Lima\nMany thanks, Jo"])[0]


@pytest.mark.slow
def test_a_backbone_reads_the_message_and_the_users_network_all_of_it(tmp_path):
    tiny_text_model(tmp_path / "plain")
    tiny_text_model(tmp_path / "own", "BertForSequenceClassification")
    known, pair = sentences(80)[0], ["will it rain today", "Hi there, will it rain today thanks"]
    detector = Detector(["pretrained:knn"], backbone=tmp_path / "plain")
    bare, wrapped = detector.fit(known).outlier_score(pair)
    assert bare == pytest.approx(wrapped, rel=1e-5)
    guard = Detector(["network:knn"], network=tmp_path / "own")
    bare, wrapped = guard.fit(known, calibration=sentences(40, 1)[0]).outlier_score(pair)
    assert bare != pytest.approx(wrapped, rel=1e-3)


@pytest.fixture(scope="module")
def report_on_wrapped_recipes():
    new = [f"Hi team, a recipe for soup number {number}. Thanks, Bob" for number in range(20)]
    detector = Detector(["raw:knn"]).fit(sentences(300)[0])
    return score_report(detector, [*new, *sentences(100, 1)[0]])


def test_courtesies_name_no_group(report_on_wrapped_recipes):
    words = report_on_wrapped_recipes.to_dict()["groups"][0]["name"].split(", ")
    assert "recipe" in words
    assert not {"hi", "team", "thanks", "bob"} & set(words)


def test_a_page_shows_a_message_as_it_came(report_on_wrapped_recipes, tmp_path):
    report_on_wrapped_recipes.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert '"preview":"Hi team, a recipe for soup number 7. Thanks, Bob"' in page
    assert '"preview":"a recipe' not in page

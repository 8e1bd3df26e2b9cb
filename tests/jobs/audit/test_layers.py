"""Which layer an audit blames, on figures that are set by hand."""

import pytest

from oodit.jobs.audit.network_advice import headline


@pytest.mark.parametrize(
    ("kept", "is_against_input", "said"),
    [
        ([0.9, 0.2, 0.1], True, "by its layer `b`"),
        ([0.1, 0.2, 0.1], True, "by its layer `a`"),
        ([0.1, 0.2, 0.1], False, "by its layer `c`"),
        ([0.1, 0.2, 0.25], False, "no layer does better than its last"),
        ([0.1, 0.2, 0.5], True, "no signs of having forgotten"),
    ],
)
def test_no_layer_is_blamed_for_what_a_later_one_has(kept, is_against_input, said):
    layers = [
        {"layer": name, "neighbours_kept": share, "probe_auroc": None}
        | {"diagnosis": "kept" if share > 0.3 else "forgotten"}
        for name, share in zip("abc", kept, strict=True)
    ]
    assert said in headline(layers, is_against_input)

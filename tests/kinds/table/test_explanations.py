import pytest
from bird_tables import TRAIN, first_row


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"mass_g": 3.7},
            f"mass_g = 3.7 (known: {TRAIN.mass_g.min():,} to {TRAIN.mass_g.max():,})",
        ),
        ({"version": 2}, "version = 2 (known: always 1)"),
        ({"island": "Atlantis"}, 'island = "Atlantis" (never seen'),
        ({"bill_mm": "broken"}, 'bill_mm = "broken" (not a number)'),
        ({"hatched": "1999-05-04"}, "hatched = 1999-05-04 (known: 2020-"),
        ({"wing_mm": 182, "mass_g": 5000}, "wing_mm = 182, expected about 21"),
    ],
)
def test_a_flagged_row_names_its_cause(bird_detector, changes, reason):
    row = first_row(bird_detector, **changes)
    assert row.verdict == "unknown"
    assert row.reason.startswith(reason)

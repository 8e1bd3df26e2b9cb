import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest
from samples import MIXED, birds, blobs

import oodit

X, y = blobs(300)


@pytest.mark.slow
@pytest.mark.parametrize("header", ["", "class\r\n"])
def test_a_label_file_of_lines(cli, header):
    np.save("x.npy", X)
    Path("y.csv").write_text(header + "".join(f"kind {label}\r\n" for label in y), "utf-8-sig")
    cli("fit x.npy --label-file y.csv -o m")
    assert oodit.load("m").info()["classes"] == ["kind 0", "kind 1", "kind 2"]


def flags_in(shown):
    """From a command's help: the meaning of each flag, and the default that it shows."""
    found = {}
    for entry in re.split(r"\n  (?=-)", shown.partition("\nOptions:")[2])[1:]:
        names, text = re.split(r"\s{2,}", entry, maxsplit=1)
        text, _, default = "".join(text.split()).partition("[default:")
        found[re.search(r"--[\w-]+", names)[0]] = text, default.removesuffix("]")
    return found


def test_each_option_of_the_detector_is_a_flag_with_its_default_and_its_help(cli):
    flags = flags_in(cli("fit --help").out)
    meanings = dict(re.findall(r"^ +(\w+): (.+)$", inspect.getdoc(oodit.Detector), re.MULTILINE))
    renamed = {"views": "view", "random_state": "seed", "types": "type"}
    options = oodit.Detector().get_params()
    del options["verbose"]  # the command line always shows its progress
    for name, default in options.items():
        flag = renamed.get(name, name.replace("_", "-"))
        text, shown = flags.pop(f"--{flag}")
        assert text.removesuffix("Repeatable.") == "".join(meanings[name].split()), name
        assert shown == ("" if default is None else flag if default is True else str(default)), name
    assert set(flags) == {
        "--output",
        "--table",
        "--query",
        "--label-file",
        "--calibration",
        "--calibration-label-file",
        "--help",
    }


def test_without_flags_the_command_fits_as_the_detector_does_without_options(cli):
    np.savez("train.npz", x=X, y=y)
    assert "columns of measurements" in cli("fit train.npz -o command").out
    oodit.Detector().fit("train.npz").save("python")
    assert Path("command").read_bytes() == Path("python").read_bytes()


def test_every_flag_reaches_the_detector(cli):
    table = birds(120).assign(ring=[f"r{n}" for n in range(120)], nest=np.arange(120) // 2)
    table.assign(row=np.arange(120)).to_csv("train.csv", index=False)
    cli(
        "fit train.csv -o command --label species --id ring --group nest --ignore site --keep row",
        "--view classifier:knn --latent-dim 3 --epochs 2 --architecture mlp --kind table",
        "--calibration-method split --no-examples --alpha 0.2 --seed 7",
    )
    oodit.Detector(
        ["classifier:knn"],
        alpha=0.2,
        random_state=7,
        kind="table",
        label="species",
        id="ring",
        group="nest",
        ignore=["site"],
        keep=["row"],
        latent_dim=3,
        epochs=2,
        architecture="mlp",
        calibration_method="split",
        examples=False,
    ).fit("train.csv").save("python")
    assert Path("command").read_bytes() == Path("python").read_bytes()


@pytest.mark.slow
def test_the_fit_prints_what_it_learnt_and_no_line_twice(cli):
    birds(120).to_csv("train.csv", index=False)
    outcome = cli("fit train.csv --label species --view classifier:knn --view hybrid:knn -o m")
    low, high = json.loads(cli("info m --json").out)["false_alarm_range"]
    for words in ("fitted on 120", "Adelie, Chinstrap", f"{low:.1%} to {high:.1%}", "Wrote m"):
        assert words in outcome.out
    progress = outcome.err.splitlines()
    assert len(progress) == len(set(progress)) < 6


def test_recalibrating_changes_the_p_values_and_nothing_else(cli, model):
    np.save("known.npy", blobs(99, seed=5)[0])
    assert "99 held-out scores" in cli("recalibrate m known.npy -o n").out
    table, known = cli("score n new.npy").table, model.outlier_score("known.npy")
    np.testing.assert_allclose(table.score, model.outlier_score(MIXED))
    by_hand = [(1 + np.sum(known >= score)) / 100 for score in table.score]
    np.testing.assert_allclose(table.p_value.clip(1 / 100), by_hand)

import json

import numpy as np
from samples import birds, blobs


def test_the_exit_code_is_the_verdict(cli, bird_detector):
    bird_detector.save("m")
    birds(200, seed=1).to_csv("good.csv", index=False)
    birds(200, seed=1).assign(island="").to_csv("bad.csv", index=False)
    birds(0).to_csv("empty.csv", index=False)
    code, out, _ = cli("check m good.csv")
    assert (code, out.splitlines()[0]) == (0, "Passed with caution: no sure change in 200 inputs.")
    assert "11% of the inputs are flagged" in out
    assert cli("check m good.csv --max-unknown 0.2").out.startswith("Passed: no change that")
    assert cli("check m good.csv --max-unknown 0").code == 1
    assert cli("check m empty.csv").code == cli("check m empty.csv --by site").code == 1
    failed = cli("check m bad.csv --json --report r.html")
    found = json.loads(failed.out)
    assert (failed.code, found["passed"], found["columns"][0]["name"]) == (1, False, "island")
    assert cli("check m bad.csv --by site").out.count("FAILED") == 3
    cli("check m good.csv --significance 5").refused("significance")
    cli("check m good.csv --max-unknown 5").refused("max_unknown")
    cli("check m good.csv --report good.csv").refused("good.csv")


def test_update_writes_a_new_model_and_info_lists_what_it_added(cli, model):
    np.savez("more.npz", x=blobs(60, seed=3, classes=1)[0] + 9, y=np.full(60, 7))
    np.save("bad.npy", blobs(10, seed=4)[0] - 9)
    assert cli("update m --known more.npz --unknown bad.npy -o new").code == 0
    shown = cli("info new").out
    assert "with a calibration of their own: 7 (60)" in shown
    assert "10 bad examples" in shown
    assert set(cli("score new more.npz").table.prediction) == {7}
    cli("update m -o other").refused("known")
    cli("update m --known more.npz -o m").refused("m")
    cli("check m new.npy --by day").refused("no column 'day'")

import json


def test_recalibrate_info_and_methods(cli, model):
    cli("recalibrate m new.npy -o n")
    before, after = (json.loads(cli("info --json", name).out) for name in "mn")
    assert (before["n_calibration"], after["n_calibration"]) == (300, 80)
    assert after["smallest_counted_p_value"] == 1 / 81
    assert "approximate" in cli("info m").out
    assert "training inputs themselves" in cli("info m").out
    scorers = {entry["name"]: entry for entry in json.loads(cli("methods --json").out)["scorers"]}
    assert scorers["forest-entropy"]["needs"] == ["labels"]
    assert scorers["knn"]["options"]["k"]["default"] == 5
    assert "posterior-network" in cli("methods").out

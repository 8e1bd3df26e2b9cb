import json
from pathlib import Path

import pytest
from samples import digits, write_idx
from sklearn.metrics import roc_auc_score


@pytest.mark.slow
def test_the_main_job_on_idx_files(cli):
    data = digits(images=True)
    for name, array in data._asdict().items():
        write_idx(Path(f"{name}-idx3-ubyte" + ".gz" * (name != "known")), array)
    fitted = cli(
        "fit train-idx3-ubyte.gz --label-file labels-idx3-ubyte.gz -o m",
        "--view autoencoder:forest-entropy --architecture mlp",
    )
    assert "autoencoder(architecture=mlp):forest-entropy" in fitted.out
    arguments = "evaluate m --known known-idx3-ubyte --unknown unknown-idx3-ubyte.gz"
    report = json.loads(cli(arguments, "--label-file known_labels-idx3-ubyte.gz --json").out)
    table = cli("score m known-idx3-ubyte unknown-idx3-ubyte.gz").table
    unknown = table.source == "unknown-idx3-ubyte.gz"
    area = report["unknown"]["unknown-idx3-ubyte.gz"]["auroc"]
    assert area == pytest.approx(roc_auc_score(unknown, table.score))
    assert area > 0.9
    flagged = table.verdict[~unknown] == "unknown"
    assert report["false_alarm_rate"] == flagged.mean() < 0.12
    assert report["false_alarm_rate_by_class"]["3"] == flagged[data.known_labels == 3].mean()
    assert f"{area:.4f}" in cli(arguments).out

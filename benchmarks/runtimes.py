"""What scoring a photo costs on one thread, beside the bare backbone in each runtime.

It counts CPU time. For AVX2 alone, set NUMBA_CPU_NAME=haswell, NUMBA_CPU_FEATURES=+avx2,+fma,
ATEN_CPU_CAPABILITY=avx2, MKL_ENABLE_INSTRUCTIONS=AVX2 and ONEDNN_MAX_CPU_ISA=AVX2.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

import oodit
from benchmarks.caching import CACHE
from benchmarks.markdown import print_table

ROUNDS, BARE = 3, "torch, float32"


def other_runtimes(network: Any, pixels: torch.Tensor) -> dict[str, Callable[[], Any]]:
    """They need `pip install openvino`. Each photo runs alone, since int8 scales a whole batch."""
    import onnxruntime
    import openvino
    from onnxruntime.quantization import quantize_dynamic

    plain, rounded = (CACHE / f"dinov2-{pixels.shape[-1]}-{n}.onnx" for n in ("float32", "int8"))
    if not rounded.exists():
        torch.onnx.export(network, (pixels[:1],), plain, external_data=False, dynamo=False)
        quantize_dynamic(plain, rounded, ["MatMul"], per_channel=True, reduce_range=True)
    options, found = onnxruntime.SessionOptions(), {}
    options.intra_op_num_threads = 1
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    for name, path in (("float32", plain), ("int8", rounded)):
        session = onnxruntime.InferenceSession(path, options)
        feeds = [{session.get_inputs()[0].name: one[None].numpy()} for one in pixels]
        found[f"onnxruntime, {name}"] = lambda s=session, f=feeds: [s.run(None, one) for one in f]
        compiled = openvino.Core().compile_model(path, "CPU", settings)
        found[f"OpenVINO, {name}"] = lambda c=compiled, f=feeds: [c(one) for one in f]
    return found


def costs(train: Any, new: list[Path], side: int, with_others: bool) -> dict[str, float]:
    detector = oodit.Detector(threads=1).fit(train)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    pixels = torch.rand(len(new), 3, side, side)
    sides = {
        BARE: torch.no_grad()(lambda: [network(batch) for batch in pixels.split(4)]),
        "oodit, from the files to their p-values": lambda: detector.p_value(new),
    }
    sides |= other_runtimes(network, pixels) if with_others else {}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, work in sides.items():
            start = time.process_time()
            work()
            seconds[name].append((time.process_time() - start) / len(new))
    return {name: float(np.median(each)) for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--others", action="store_true", help="also onnxruntime and OpenVINO")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    steel = sorted((given.data / "tasks" / "steel" / "train").rglob("*.jpg"))
    parts = sorted((given.data / "defects" / "transistor" / "train").glob("*.jpg"))
    found = [
        costs(steel[::16], steel[1::20], 224, given.others),
        costs(parts[:9], parts[9:13], 448, given.others),
    ]
    rows = (
        [name, *(f"{1000 * f[name]:.0f} ms, {f[BARE] / f[name]:.1f}x" for f in found)]
        for name in found[0]
    )
    print_table(["", "224 pixels, varied photos", "448 pixels, inspection"], rows)


if __name__ == "__main__":
    main()

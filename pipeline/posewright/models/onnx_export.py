"""The student as an ONNX graph, and that graph in 8 bits."""

import logging
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import torch

from posewright.data.poses import Array
from posewright.models.student import KEYPOINTS, PIXELS
from posewright.models.student_network import StudentNetwork


def write_onnx(network: StudentNetwork, file: Path) -> None:
    for name in ("torch.onnx", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(2, network.size, network.size, 3, dtype=torch.uint8),),
            input_names=[PIXELS],
            output_names=[KEYPOINTS],
            dynamic_shapes=({0: "images"},),
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # they hold the paths of this machine's source files
    program.save(file, external_data=False)


def write_int8(source: Path, file: Path, squares: Iterable[Array]) -> None:
    """The backbone's convolutions, with the ranges that these (1, size, size, 3) `squares` give."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    from onnxruntime import quantization

    nodes, feeds = onnx.load(source).graph.node, ({PIXELS: square} for square in squares)
    last = max(place for place, node in enumerate(nodes) if node.op_type == "Conv")
    logging.disable(logging.WARNING)  # advice, on the root logger
    try:
        quantization.quantize_static(
            source,
            file,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            nodes_to_exclude=[node.name for node in nodes[last + 1 :]],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # without it, sums overflow on processors that lack VNNI
        )
    finally:
        logging.disable(logging.NOTSET)

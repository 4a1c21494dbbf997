"""`fast` as an 8-bit ONNX graph, which OpenVINO runs three times as fast as the float one."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The graph's input is (pixel - GREY) / GAIN, which 8 bits hold exactly: deep shadow has no levels to spare.
GREY = 116
GAIN = 64

_OPERATORS = ["Conv", "Add", "Resize", "Relu"]


def quantised(graph: bytes, examples: Sequence[np.ndarray]) -> bytes:
    """Quantise a graph from `x` to `probabilities`, and make it take and give bytes with channels last."""
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    feeds = ({"x": (image.transpose(2, 0, 1)[None].astype(np.float32) - GREY) / GAIN} for image in examples)

    class Examples(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    pixel: dict[str, np.ndarray] = {
        "scale": np.array(1 / GAIN, np.float32),
        "zero_point": np.array(GREY, np.uint8),
    }
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantised.onnx")
        source.write_bytes(graph)
        logging.disable(logging.WARNING)  # It advises on the root logger.
        try:
            quantize_static(
                source,
                result,
                Examples(),
                op_types_to_quantize=_OPERATORS,
                per_channel=True,
                reduce_range=True,  # Processors without VNNI overflow on full 8-bit weights.
                activation_type=QuantType.QUInt8,
                extra_options={
                    "CalibMovingAverage": True,  # The extremes over all images would waste most levels.
                    "OpTypesToExcludeOutputQuantization": ["Conv"],
                    "TensorQuantOverrides": {"x": [pixel]},
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return _bytes_to_bytes(onnx.load(result), pixel).SerializeToString()


def _bytes_to_bytes(model: onnx.ModelProto, pixel: dict[str, np.ndarray]) -> onnx.ModelProto:
    constants: dict[str, np.ndarray] = pixel | {
        "level": np.array(1 / 255, np.float32),
        "zero": np.array(0, np.uint8),
    }
    inner = list(model.graph.node)
    first = next(index for index, node in enumerate(inner) if node.op_type == "Conv")
    # Right beside the convolution, which wants channels last again, OpenVINO drops this transposition.
    inner.insert(first, helper.make_node("Transpose", inner[first].input[:1], ["planes"], perm=[0, 3, 1, 2]))
    inner[first + 1].input[0] = "planes"
    nodes = [
        helper.make_node("DequantizeLinear", ["images", *pixel], ["x"]),
        *inner,
        helper.make_node("QuantizeLinear", ["probabilities", "level", "zero"], ["levels"]),
        helper.make_node("Transpose", ["levels"], ["cells"], perm=[0, 2, 3, 1]),
    ]
    graph = helper.make_graph(
        nodes,
        "fast",
        [helper.make_tensor_value_info("images", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("cells", TensorProto.UINT8, [1, "rows", "columns", "channels"])],
        [
            *model.graph.initializer,
            *(numpy_helper.from_array(value, name) for name, value in constants.items()),
        ],
    )
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)

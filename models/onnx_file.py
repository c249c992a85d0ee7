"""Writing a network, with its contract, where a running fusion center can never see half of it."""

import io
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from pydantic import BaseModel

from hydrofix.core.files import replacing
from hydrofix.models.stamp import save_with


def write_onnx(
    network: torch.nn.Module,
    example: dict[str, torch.Tensor],
    outputs: Sequence[str],
    contract: BaseModel,
    path: Path,
) -> None:
    """A file that is already there is kept as NAME.previous.onnx."""
    buffer = io.BytesIO()
    # The newer exporter writes this machine's source paths into the file.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(example.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=outputs,
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # so that the weights keep their names, for fine-tuning
        )
    with replacing(path) as draft:
        save_with(onnx.load_from_string(buffer.getvalue()), contract, draft)
        if path.exists():
            shutil.copy2(path, path.with_suffix(".previous.onnx"))

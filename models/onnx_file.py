"""Writing a network, with its contract, where a running fusion center can never see half of it."""

import io
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from pydantic import BaseModel

from hydrofix.core.contract import METADATA_KEY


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
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {METADATA_KEY: contract.model_dump_json()})
    draft = path.with_suffix(".part")
    draft.write_bytes(model.SerializeToString())
    if path.exists():
        shutil.copy2(path, path.with_suffix(".previous.onnx"))
    draft.replace(path)

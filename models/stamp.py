"""Giving an ONNX file of your own the metadata by which hydrofix knows it. It needs no torch."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from hydrofix.core.contract import METADATA_KEY, BoundaryContract, Contract
from hydrofix.core.errors import UserError
from hydrofix.core.files import replacing
from hydrofix.core.site import Site
from hydrofix.fusion_center.boundaries.unet import UNet
from hydrofix.fusion_center.tracking.model import Model
from hydrofix.models.tracker.contracts import simulated_contract
from hydrofix.models.tracker.training_set import TrainingSet

if TYPE_CHECKING:
    import onnx


def stamp_tracker(path: str | PathLike[str], source: Site | TrainingSet, **fields: Any) -> None:
    """For a site, or for what a training set holds. `fields` replace those of the contract.

    Raises UserError, and leaves the file as it was, if its tensors break the contract.
    """
    usual = simulated_contract(source) if isinstance(source, Site) else source.contract
    _stamp(Path(path), Contract, usual.model_dump() | fields, Model)


def stamp_boundaries(path: str | PathLike[str], **fields: Any) -> None:
    """As `stamp_tracker`, for a network that proposes walls."""
    _stamp(Path(path), BoundaryContract, fields, UNet)


def save_with(model: onnx.ModelProto, contract: BaseModel, path: Path) -> None:
    import onnx

    kept = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, kept | {METADATA_KEY: contract.model_dump_json()})
    path.write_bytes(model.SerializeToString())


def _stamp(
    path: Path, kind: type[BaseModel], fields: dict[str, Any], try_out: Callable[[Path], object]
) -> None:
    import onnx  # only the train extra has it, and `from hydrofix import *` must work without

    try:
        contract = kind.model_validate(fields, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"In the contract, {first['loc'][0]}: {first['msg']}.") from None
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf's, onnx's or the system's
        raise UserError(f"{path} cannot be read as an ONNX model: {error}.") from None
    with replacing(path) as draft:
        save_with(model, contract, draft)
        try:
            try_out(draft)
        except UserError as error:
            raise UserError(str(error).replace(str(draft), str(path))) from None

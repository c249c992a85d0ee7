"""Opening a trained network in onnxruntime, with the contract that it carries."""

from pathlib import Path
from typing import TypeVar

import onnxruntime
from pydantic import BaseModel

from hydrofix.core.contract import METADATA_KEY
from hydrofix.core.errors import UserError

PRETRAINED = Path(__file__).resolve().parents[1] / "models" / "pretrained"

ContractT = TypeVar("ContractT", bound=BaseModel)


def open_network(
    path: Path, kind: type[ContractT], command: str
) -> tuple[onnxruntime.InferenceSession, ContractT]:
    """`command` is the one that makes such a network."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not path.is_file():
        raise UserError(f"There is no model at {path}. Make one with `hydrofix {command}`.")
    data = path.read_bytes()
    try:
        session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        metadata = session.get_modelmeta().custom_metadata_map
        return session, kind.model_validate_json(metadata[METADATA_KEY])
    except Exception:  # onnxruntime's errors have no common base
        raise UserError(
            f"{path} is damaged, or is no such model as this version of hydrofix needs. "
            f"Copy it again, or make one with `hydrofix {command}`."
        ) from None

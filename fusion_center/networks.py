"""A trained network in onnxruntime, with the contract that it carries."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import onnxruntime
from pydantic import BaseModel, ValidationError

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import METADATA_KEY
from hydrofix.core.errors import UserError

PRETRAINED = Path(__file__).resolve().parents[1] / "models" / "pretrained"


class Network[ContractT: BaseModel]:
    def __init__(self, path: Path, kind: type[ContractT], command: str) -> None:
        """`command` is the one that makes such a network."""
        self._path = path
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        if not path.is_file():
            raise UserError(f"There is no model at {path}. Make one with `hydrofix {command}`.")
        data = path.read_bytes()
        self.digest = hashlib.sha256(data).hexdigest()
        try:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception:  # onnxruntime's errors have no common base
            raise UserError(
                f"{path} is damaged, or is no ONNX model in one file. "
                f"Copy it again, or make one with `hydrofix {command}`."
            ) from None
        try:
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.contract = kind.model_validate_json(metadata[METADATA_KEY])
        except KeyError:
            raise self.breach("it has no metadata, which hydrofix's stamp functions add") from None
        except ValidationError as error:
            first = min(error.errors(), key=lambda problem: problem["loc"] != ("kind",))
            if first["loc"] == ("version",):
                raise UserError(f"{path} is for a newer hydrofix. Upgrade hydrofix.") from None
            place = ".".join(map(str, first["loc"]))
            raise self.breach(f"in its metadata, {place}: {first['msg']}") from None
        self.input_shapes = {one.name: tuple(one.shape) for one in self._session.get_inputs()}
        self.outputs = {one.name for one in self._session.get_outputs()}

    def run(self, outputs: Sequence[str], inputs: Mapping[str, Floats]) -> list[Floats]:
        return list(self._session.run(outputs, {name: inputs[name] for name in self.input_shapes}))

    def check(
        self,
        example: Mapping[str, Floats],
        shapes: Mapping[str, Sequence[tuple[int, ...]]],
        required: Collection[str],
    ) -> None:
        """Run it once on every input that it may have, and hold its outputs to their shapes."""
        if absent := sorted(set(required) - {*self.input_shapes, *self.outputs}):
            raise self.breach(f"it has no tensor named {absent[0]}")
        if strange := sorted(self.input_shapes.keys() - example.keys()):
            raise self.breach(f"it asks for an unknown input, {strange[0]}")
        names = [name for name in shapes if name in self.outputs]
        try:
            results = self.run(names, example)
        except Exception as error:
            raise self.breach(" ".join(str(error).split()).rstrip(".")) from None
        for name, result in zip(names, results, strict=True):
            if result.shape not in shapes[name]:
                raise self.breach(f"{name} has the shape {result.shape}, not {shapes[name][0]}")

    def breach(self, how: str) -> UserError:
        return UserError(f"{self._path} breaks the contract of docs/models.md: {how}.")

"""Safetensors files with a JSON header, a format version and a checksum. Nothing is unpickled.

Reading a header does not import torch, which takes seconds.
"""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors

from ris_gym.core.errors import InputError
from ris_gym.core.files.access import reading
from ris_gym.core.storage import check_format_version, write_atomically

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
_KEY = "ris-gym"


def write_tensors(
    path: str | os.PathLike[str], kind: str, header: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    """Replace `path` in one step, so that an interruption leaves the previous file."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    envelope = {"kind": kind, "format_version": FORMAT_VERSION, "sha256": _digest(tensors)}
    data = _saved(tensors, {_KEY: json.dumps(envelope | {"header": header})})
    write_atomically(path, data, overwrite=True)


def read_header(path: str | os.PathLike[str], kind: str) -> dict[str, Any]:
    """The header alone, which is quick."""
    return _read(path, kind, with_tensors=False)[0]


def read_tensors(
    path: str | os.PathLike[str], kind: str
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors of a file of this `kind`."""
    return _read(path, kind, with_tensors=True)


def _read(
    path: str | os.PathLike[str], kind: str, with_tensors: bool
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file.")
    try:
        with safetensors.safe_open(path, "pt" if with_tensors else "numpy") as file:
            envelope = json.loads((file.metadata() or {}).get(_KEY, "null"))
            _check_envelope(path, kind, envelope)
            names = file.keys() if with_tensors else ()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, json.JSONDecodeError, OSError) as error:
        raise InputError(
            f"{path}: not a ris-gym {kind}. It is truncated, damaged or not safetensors ({error})."
        ) from error
    if with_tensors and _digest(tensors) != envelope.get("sha256"):
        raise InputError(
            f"{path}: this {kind} is damaged. Its content does not match its checksum."
        )
    return envelope["header"], tensors


def _check_envelope(path: str | os.PathLike[str], kind: str, envelope: Any) -> None:
    if not isinstance(envelope, dict) or envelope.get("kind") != kind or "header" not in envelope:
        raise InputError(f"{path}: a safetensors file, but not a ris-gym {kind}.")
    with reading(path):
        check_format_version(envelope.get("format_version"), FORMAT_VERSION)


def _digest(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(_saved(tensors)).hexdigest()


def _saved(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    from safetensors.torch import save

    return save(tensors, metadata)

"""A record of plain data and arrays in a NumPy ``.npz`` file, which holds no pickles."""

import json
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy

from mdstats.design import UntrustedError

FORMAT, VERSION = "mdstats fit", 2
_MOST_GROWTH = 50  # fits are not compressed, but a tool may have packed one again
Record = dict[str, Any]


def write(record: Record, target: Any) -> None:
    """``target`` is a binary file, or a path that is replaced only once the new file is whole."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"$array": name}

    header = json.dumps({"format": FORMAT, "version": VERSION, **record}, default=set_aside)
    arrays["header"] = np.frombuffer(header.encode(), dtype=np.uint8)
    if hasattr(target, "write"):
        np.savez(target, **arrays)
        return
    path = Path(target).resolve()
    path.parent.stat()  # so that a missing folder is named, and not the draft
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(source: Any) -> Record:
    """From a path, a binary file or bytes. No part is used before its checksum is verified."""
    if not isinstance(source, bytes):
        source = source.read() if hasattr(source, "read") else Path(source).read_bytes()
    with blaming_the_file():
        arrays = _arrays(source)
        record: Record = json.loads(
            arrays["header"].tobytes(),
            object_hook=lambda item: arrays[item["$array"]] if "$array" in item else item,
        )
        if record["format"] != FORMAT:
            raise ValueError("it has another format")
        is_newer = record["version"] > VERSION
    if is_newer:
        raise ValueError(
            f"the fit was saved in format {record['version']}, and this mdstats reads up to "
            f"{VERSION}; upgrade mdstats"
        )
    return record


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Wrong bytes can raise nearly any error. Untrusted or absent code is another matter."""
    try:
        yield
    except UntrustedError, ImportError, MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"this is not a fit saved by mdstats, or it is damaged ({error!r:.200}); "
            "use another copy of the file, or fit the model again"
        ) from error


def _arrays(source: bytes) -> dict[str, np.ndarray]:
    with ZipFile(BytesIO(source)) as zipped:
        members = zipped.infolist()
        if sum(member.file_size for member in members) > _MOST_GROWTH * len(source) or any(
            member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members
        ):
            raise ValueError("it is packed more tightly than a fit is")
        # Asking for the stated size bounds the memory, and reaching it verifies the checksum.
        parts = {each.filename: zipped.open(each).read(each.file_size) for each in members}
    return {name.removesuffix(".npy"): _array(data, len(source)) for name, data in parts.items()}


def _array(data: bytes, size_of_file: int) -> np.ndarray:
    file = BytesIO(data)
    npy.read_magic(file)
    shape, _, dtype = npy.read_array_header_1_0(file)
    whole = math.prod(shape) * dtype.itemsize == len(data) - file.tell()
    if not whole or dtype.kind not in "biufmM" or sum(shape) > _MOST_GROWTH * size_of_file:
        raise ValueError(f"an array of {dtype} with the shape {shape} does not match its bytes")
    return npy.read_array(BytesIO(data), allow_pickle=False)

"""A record of plain data and arrays in a NumPy ``.npz`` file, which holds no pickles."""

import json
import os
import shutil
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

FORMAT, VERSION = "mdstats fit", 1


def write(record: dict[str, Any], target: Any) -> None:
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


def read(source: Any) -> dict[str, Any]:
    if not isinstance(source, bytes):
        source = source.read() if hasattr(source, "read") else Path(source).read_bytes()
    try:
        with np.lib.npyio.NpzFile(BytesIO(source), allow_pickle=False) as arrays:
            record: dict[str, Any] = json.loads(
                arrays["header"].tobytes(),
                object_hook=lambda item: arrays[item["$array"]] if "$array" in item else item,
            )
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise ValueError(
            "this is not a fit saved by mdstats, or it is damaged; open a pickled fit with pickle"
        ) from error
    if record.get("format") != FORMAT:
        raise ValueError("this is not a fit saved by mdstats")
    if record["version"] > VERSION:
        raise ValueError(
            f"the fit was saved in format {record['version']}, and this mdstats reads up to "
            f"{VERSION}; upgrade mdstats"
        )
    return record

"""Saved fits. ``docs/saving.md`` describes the format."""

from io import BytesIO
from typing import Any

from mdstats.fitted import Fit
from mdstats.inference.overview import Overview
from mdstats.storage import archive, schema
from mdstats.study import Study


def save(fit: Fit, overview: Overview, target: Any) -> None:
    archive.write(schema.fit_record(fit, overview), target)


def load(source: Any) -> tuple[Fit, Overview]:
    return schema.read_fit(archive.read(source))


def study_to_bytes(study: Study) -> bytes:
    file = BytesIO()
    archive.write(schema.study_record(study), file)
    return file.getvalue()


def study_from_bytes(data: bytes) -> Study:
    return schema.read_study(archive.read(data))

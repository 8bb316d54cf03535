"""Saved fits. ``docs/saving.md`` describes the format."""

from io import BytesIO
from typing import Any

from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.storage import archive, schema


def save(fit: Fit, statistics: SummaryStatistics, target: Any) -> None:
    archive.write(schema.fit_record(fit, statistics), target)


def load(source: Any) -> tuple[Fit, SummaryStatistics]:
    return schema.read_fit(archive.read(source))


def study_to_bytes(model: BoundModel) -> bytes:
    file = BytesIO()
    archive.write(schema.study_record(model), file)
    return file.getvalue()


def study_from_bytes(data: bytes) -> BoundModel:
    return schema.read_study(archive.read(data))

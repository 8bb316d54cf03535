"""Saved fits. ``docs/saving.md`` describes the format."""

from io import BytesIO
from typing import Any

from mdstats.fit.bound_model import BoundModel
from mdstats.inference.coefficients import Coefficients
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.storage import archive, format1, schema


def save(coefficients: Coefficients, statistics: SummaryStatistics | None, target: Any) -> None:
    model = schema.model_record(coefficients.fit.model)
    archive.write({"model": model, **schema.fit_record(coefficients, statistics)}, target)


def load(source: Any, trust: bool) -> tuple[Coefficients, SummaryStatistics | None]:
    record = _current(source)
    if "fit" not in record:
        raise ValueError("this is a model that has not been fitted; open it with pickle")
    with archive.blaming_the_file():
        return schema.read_fit(record, schema.read_model(record["model"], trust))


def without_rows(coefficients: Coefficients) -> Coefficients:
    """Rebuilt from its record, so that memory holds no more than a file would."""
    coefficients.pvalues()  # first, as in a summary, since each profile starts from those before
    bare = coefficients.without_data(coefficients.fit.without_data())
    return schema.read_fit(schema.fit_record(bare, None), bare.fit.model)[0]


def model_to_bytes(model: BoundModel) -> bytes:
    file = BytesIO()
    archive.write({"model": schema.model_record(model)}, file)
    return file.getvalue()


def model_from_bytes(data: bytes, trust: bool) -> BoundModel:
    record = _current(data)
    with archive.blaming_the_file():
        return schema.read_model(record["model"], trust)


def _current(source: Any) -> archive.Record:
    record = archive.read(source)
    with archive.blaming_the_file():
        return format1.convert(record) if record["version"] == 1 else record

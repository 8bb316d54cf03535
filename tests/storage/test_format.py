"""The keys of format 2, and files that are not what they should be."""

import dataclasses
import re
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from samples import adjusted, simulate

import mdstats as md
from mdstats.storage import archive
from mdstats.storage.keys import FIELDS

FIT = md.mdvlm("y ~ real(x1) + imag(x2) + g", simulate(adjusted, n=50)).fit()


def saved(fit=FIT, **options):
    fit.save(file := BytesIO(), **options)
    return file.getvalue()


def keys_of(value):
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if not isinstance(value, dict):
        return set()
    return set(value) | keys_of([v for key, v in value.items() if key not in ("formula", "labels")])


def test_the_manual_names_exactly_the_keys_of_the_format():
    page = (Path(__file__).parents[2] / "docs/saving.md").read_text()
    rows = [line for line in page.splitlines() if line.startswith("|")]
    x = np.linspace(-1, 1, 40)
    rounded = md.mdvlm("y ~ 1 + real(1) + real(x)", {"x": x, "y": x * x + np.cos(40 * x)}).fit()
    files = saved(), saved(remove_data=True), saved(rounded, remove_data=True)
    found = keys_of([archive.read(file) for file in files])
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == found


def test_every_field_has_a_key():
    rebuilt = {"model", "found", "specification", "extents", "dummies"}
    for kind, pairs in FIELDS.items():
        names = getattr(kind, "_fields", None) or [each.name for each in dataclasses.fields(kind)]
        assert set(names) - rebuilt == set(pairs.values()), kind


def test_no_flipped_bit_goes_unnoticed(flipped_bits_are_noticed):
    flipped_bits_are_noticed(saved())


def header_of(shape):
    file = BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (header_of((10**12,)), "shape"),
        (header_of((0, 10**12)), "shape"),
        (header_of((10**6,)) + bytes(8 * 10**6), "packed"),
    ],
    ids=["long", "empty", "bomb"],
)
def test_an_array_cannot_be_far_larger_than_its_file(content, reason):
    file = BytesIO(saved())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("more.npy", content)
    with pytest.raises(ValueError, match=f"damaged.*{reason}"):
        md.load(file.getvalue())


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record["fit"].update(covariance=np.eye(2)),
        lambda record: record["fit"]["estimates"].pop("rank"),
        lambda record: record["model"]["rows"].update(weights=np.ones(3)),
        lambda record: record["model"]["rows"]["labels"]["levels"][0].update(range=[0, 10**12, 1]),
        lambda record: record["model"]["formula"]["factors"][0].update(width=10**9),
    ],
)
def test_parts_that_do_not_belong_together_are_refused(edit):
    record, file = archive.read(saved()), BytesIO()
    edit(record)
    archive.write(record, file)
    with pytest.raises(ValueError, match="damaged"):
        md.load(file.getvalue())

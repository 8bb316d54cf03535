"""Files that mdstats 0.2.0 wrote, against its own answers. See write_format2.py."""

import json
import tarfile

import pytest
from numpy.testing import assert_allclose
from storage.write_format2 import ARCHIVE, answers

import mdstats as md

with tarfile.open(ARCHIVE) as tar:
    FILES = {member.name: tar.extractfile(member).read() for member in tar}
ANSWERS = json.loads(FILES["answers.json"])
RECOMPUTED = ("intervals", "pvalues", "bands")  # from the rows, by today's methods


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("suffix", [".rows", ".bare"])
def test_a_file_opens_whole(name, suffix):
    fit, said = md.load(FILES[name + suffix]), ANSWERS[name]
    for key, value in answers(fit).items():
        if suffix == ".bare" or key not in RECOMPUTED:
            assert_allclose(value, said[key], rtol=1e-8, err_msg=key)
    assert "real2.x1" in str(fit.summary())
    if suffix == ".rows":
        assert fit.turning_point("x1").estimate == pytest.approx(said["turning_point"])
        assert fit.model.fit().params.tolist() == pytest.approx(said["params"], rel=1e-4)

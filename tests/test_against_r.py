"""mdstats against R's committed answers, which `python -m validation.r` regenerates."""

from copy import deepcopy

import numpy as np
import pytest

from validation.r import families
from validation.r.answers import our_answer, read_committed
from validation.r.cases import CASES
from validation.r.compare import changes, differences, faults

ANSWERS = read_committed()["cases"]
FAMILY_ANSWERS = read_committed()["families"]


@pytest.mark.parametrize("title", CASES)
def test_agrees_with_r(title):
    fit, theirs = CASES[title].fit(), ANSWERS[title]
    assert sorted(fit.params.index) == sorted(theirs["names"])
    assert faults(differences(our_answer(fit, theirs), theirs)) == []


@pytest.mark.parametrize("title", families.CASES)
def test_other_families_agree_with_r(title):
    theirs = FAMILY_ANSWERS[title]
    ours = families.our_answer(families.CASES[title], theirs)
    assert faults(families.differences(ours, theirs)) == []


def test_every_quantity_of_the_other_families_is_checked():
    for right in FAMILY_ANSWERS.values():
        for key in right.keys() - {"names", "errors"}:
            wrong = right | {key: np.multiply(right[key], 1.0001)}
            assert len(faults(families.differences(wrong, right))) == 1


def test_r_converged_wherever_the_parameters_are_identified():
    unconverged = [title for title, answer in ANSWERS.items() if "params" not in answer]
    assert unconverged == ["example 1, correlation 1"]


def test_default_optim_stalls_or_cannot_start_on_the_papers_examples():
    stalled = ANSWERS["example 1, correlation 0.2"]
    assert stalled["default_optim_ssr"] > 1.5 * stalled["ssr"]
    assert "default_optim_ssr" not in ANSWERS["example 2, imaginary axis"]


@pytest.mark.parametrize("factor", [1.002, np.nan])
@pytest.mark.parametrize(
    "path",
    [
        "ssr",
        "params",
        "optim_params",
        "llf",
        "errors/Hessian",
        "errors/cluster",
        "profile",
        "turning_point/estimate",
        "turning_point/limits",
    ],
)
def test_a_wrong_answer_is_noticed(path, factor):
    right = ANSWERS["NHEFS"]
    holder = wrong = deepcopy(right)
    *parents, key = path.split("/")
    for parent in parents:
        holder = holder[parent]
    holder[key] = np.multiply(holder[key], factor)
    assert len(faults(differences(wrong, right))) == 1
    assert len(changes(wrong, right)) == 1

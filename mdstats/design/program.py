"""A factor's code, ready to run: with its constants, and what its transforms have learnt."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment, EvalFactor, PatsyError

from mdstats.design import guarded
from mdstats.design.allowed import UntrustedError
from mdstats.design.column import Column
from mdstats.design.expression import Expression
from mdstats.design.patsy_objects import planned_width, solvable
from mdstats.design.size_limits import MAX_AXIS_COLUMNS, MAX_COLUMNS
from mdstats.errors import FormulaError


class Program:
    """``held`` gives the dtype or categories in which the code must see an input, where float64
    or the levels in use would change its result. Code that is not ``trusted`` runs guarded."""

    def __init__(
        self,
        expression: Expression,
        constants: dict[str, Any],
        held: Mapping[str, Any] | None = None,
        trusted: bool = True,
    ) -> None:
        self.expression, self.constants, self.trusted = expression, constants, trusted
        self.inputs = [ref for ref in expression.references if ref.slot not in constants]
        self.names = list(dict.fromkeys(ref.name for ref in self.inputs))  # of the variables
        self.held = {name: each for name, each in (held or {}).items() if name in self.names}
        if not trusted:
            guarded.check(expression, constants)
        self._state: dict[str, Any] = {"transforms": {}, "eval_code": expression.code}
        self._passes = 0
        # Setting up patsy's factor takes longer than evaluating most terms.
        if any(hasattr(value, "__patsy_stateful_transform__") for value in constants.values()):
            self._patsy = EvalFactor(expression.code)
            environment = EvalEnvironment([constants])
            self._passes = self._patsy.memorize_passes_needed(self._state, environment)

    @property
    def transforms(self) -> list[Any]:
        """patsy's stateful transforms, in the order in which the code mentions them."""
        return list(self._state["transforms"].values())

    def spelled(self) -> set[Any]:
        """The text that the code spells out, in literals or constants."""
        found: set[Any] = set(self.expression.traits.literals)
        for value in self.constants.values():
            is_several = isinstance(value, (list, tuple, set, frozenset, dict, np.ndarray))
            items = value if is_several and getattr(value, "ndim", None) != 0 else [value]
            found.update(item for item in items if isinstance(item, (str, bytes)))
        if "decode" in self.expression.traits.words:
            found.add(b"any bytes")
        return found

    def fresh(self, held: Mapping[str, Any]) -> Program:
        """The same code with nothing learnt."""
        return Program(self.expression, self.constants, held, self.trusted)

    def learn(
        self,
        variables: Mapping[str, Column],
        counts: np.ndarray | None = None,
        room: int = MAX_COLUMNS,
    ) -> None:
        """Find means and knots, refusing a spline of more than ``room`` columns."""
        if self._passes and counts is not None:
            rows = np.repeat(np.arange(len(counts)), counts)
            variables = {name: variables[name].take(rows) for name in self.names}
        sized = {key: _Sized(each, room) for key, each in self._state["transforms"].items()}
        for step in range(self._passes):
            with self._naming_errors():
                state = self._state | {"transforms": sized}
                self._patsy.memorize_chunk(state, step, self._slots(variables))
                self._patsy.memorize_finish(state, step)

    def run(self, variables: Mapping[str, Column], index: pd.Index | None = None) -> Any:
        if self.expression.is_bare:
            return variables[self.inputs[0].name]
        with self._naming_errors():
            names = {**self.constants, **self._state["transforms"], **self._slots(variables, index)}
            return (eval if self.trusted else guarded.run)(self._state["eval_code"], names)

    def _slots(
        self, variables: Mapping[str, Column], index: pd.Index | None = None
    ) -> dict[str, Any]:
        # C() only marks its argument, which can therefore stay coded.
        return {
            ref.slot: variables[ref.name]
            if ref.role == "factor"
            else variables[ref.name].as_series(self.held.get(ref.name), index)
            for ref in self.inputs
        }

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):  # NaN and infinities are reported afterwards
                yield
        except UntrustedError:
            raise
        except Exception as error:
            cause = error.__cause__ if isinstance(error, PatsyError) and error.__cause__ else error
            reason = f"{type(cause).__name__}: {cause}"
            if "outside the outermost knots" in reason:
                reason = "values lie outside its knots; give bs() a lower_bound and an upper_bound"
            message = f"cannot evaluate {self.expression.name}: {reason}"
            raise FormulaError(message, self.expression.origin) from cause


class _Sized:
    """A transform that looks at its arguments before it spends memory on them."""

    def __init__(self, transform: Any, room: int) -> None:
        self._transform, self._room = transform, room

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transform, name)

    def memorize_chunk(self, *args: Any, **kwargs: Any) -> None:
        if (width := planned_width(self._transform, args, kwargs)) > self._room:
            raise ValueError(
                f"it needs {width:,} columns, and the limit is {MAX_AXIS_COLUMNS} on all axes "
                f"and {MAX_COLUMNS:,} in the model; use a smaller df or fewer knots"
            )
        own = self._transform
        own.memorize_chunk(
            *(solvable(own, each) for each in args),
            **{name: solvable(own, each) for name, each in kwargs.items()},
        )

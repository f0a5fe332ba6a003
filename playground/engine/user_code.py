"""A user's own samplers and scorers: loading their files, and holding what they return to the contract."""

import importlib.util
import inspect
import math
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from playground.base.errors import InputError
from playground.base.validation import brief
from playground.engine.scores import Scores, alive, keep
from playground.formats.sampler_registry import SAMPLERS, Sampler
from playground.formats.scorer_registry import SCORERS, Function, Samples, Scorer, Scoring


def load_user_code(folder: Path) -> None:
    """Run each Python file in the folder. They are the operator's code, and run with the server's rights."""
    sources: dict[str, str] = {}
    sys.path.append(str(folder.absolute()))  # so that a file can import one beside it
    for path in sorted(folder.glob("[!.]*.py")):
        known = _users_functions()
        _run_file(path)
        for name, function in _users_functions().items():
            file = function.__code__.co_filename
            if function is not known.get(name) and sources.setdefault(name, file) != file:
                raise InputError(f"{sources[name]} and {file} both define {name}. Rename one.")
    if not sources:
        raise InputError(
            f"{folder} holds no sampler or scorer (a .py file with a function marked @playground.sampler or "
            "@playground.scorer)."
        )


def _users_functions() -> dict[str, Callable[..., Any]]:
    samplers = {f"the sampler {name!r}": one.function for name, one in SAMPLERS.items() if one.role == "user"}
    return samplers | {
        f"the scorer {name!r}": one.users_function for name, one in SCORERS.items() if one.users_function
    }


def register_scorer(function: Function) -> Function:
    """It may be registered again, as when a notebook's cell is run twice."""
    name = getattr(function, "__name__", "")
    if not inspect.isfunction(function) or not name.isidentifier():
        raise InputError("A scorer must be a function with a name, made with def.")
    if name in SCORERS and not SCORERS[name].users_function:
        raise InputError(f"The scorer {name!r} has the name of a built-in one. Give it another.")
    try:
        inspect.signature(function).bind("prompt", "reply")
    except TypeError:
        raise InputError(f"The scorer {name!r} must take two arguments: the prompt and the reply.") from None

    def score(samples: Samples) -> Scoring:
        rewards = {text: _reward(function, samples.prompt, text) for text in dict.fromkeys(samples.texts)}
        return Scoring([rewards[text] for text in samples.texts])

    SCORERS[name] = Scorer(score, f"reward from {name}", users_function=function)
    return function


def _reward(function: Callable[..., Any], prompt: str, reply: str) -> float:
    who = f"The scorer {function.__name__!r}"
    with _blamed_on(who, function, "strategy.score"):
        returned = function(prompt, reply)
        reward = float(returned) if hasattr(returned, "__float__") and not getattr(returned, "ndim", 0) else math.nan
    if not math.isfinite(reward):
        shown = "None" if returned is None else brief(returned)
        raise InputError(f"{who} returned {shown} for {brief(reply)}, not a finite number.", "strategy.score")
    return reward


def _run_file(path: Path) -> None:
    spec = importlib.util.spec_from_file_location(f"playground_sampler_{path.stem}", path.absolute())
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, InputError) else _describe(error)
        raise InputError(f"{path}{_line(error, str(path.absolute()))}: {cause}") from None


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300].removesuffix(": ")


def _line(error: BaseException, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f", line {lines[-1]}" if lines else ""


def guarded(stage: Sampler, function: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
    """Call a stage's code. If it is a user's and raises, say whose it is and where."""
    if stage.role != "user":
        return function(*arguments, **settings)
    # Sums over removed tokens are normal here, and the result is checked.
    with _blamed_on(f"The sampler {stage.name!r}", stage.function, "sampling"), np.errstate(all="ignore"):
        return function(*arguments, **settings)


@contextmanager
def _blamed_on(who: str, function: Callable[..., Any], field: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        file = function.__code__.co_filename
        raise InputError(f"{who} raised {_describe(error)} ({Path(file).name}{_line(error, file)}).", field) from error


def apply(stage: Sampler, scores: Scores, context: object, settings: dict[str, Any]) -> Scores:
    if stage.role != "user":
        result: Scores = stage.function(scores, context, **settings)
        return result
    returned = guarded(stage, stage.function, scores.copy(), context, **settings)  # a copy, which it may change
    if fault := _fault(returned, scores.shape):
        raise InputError(f"The sampler {stage.name!r} returned {fault}.", "sampling")
    # A removed token stays removed, or a sampler could undo the mask.
    return keep(returned.astype(np.float64), alive(scores))


def _fault(returned: Any, shape: tuple[int, ...]) -> str:
    if not isinstance(returned, np.ndarray):
        return f"{'None' if returned is None else 'a ' + type(returned).__name__}, not a NumPy array of scores"
    if returned.shape != shape:
        return f"the shape {returned.shape}, not {shape}. Keep every token, with the removed ones at minus infinity"
    if returned.dtype.kind != "f":
        return f"an array of {returned.dtype}, not of floats. Try np.where(keep, scores, -np.inf)"
    if np.isnan(returned).any():
        return "NaN. Mind that tokens which an earlier stage removed arrive at minus infinity"
    return "plus infinity. Only minus infinity has a meaning" if returned.max() == np.inf else ""

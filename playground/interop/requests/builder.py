"""Build a request for one server, and collect the parts of the scenario that the server does not support."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from playground.constraints import sandbox
from playground.constraints.grammars.choices_reader import choices_in
from playground.constraints.schema import traversal
from playground.constraints.schema.standard import ANNOTATIONS
from playground.constraints.source import Constraint, Keys
from playground.formats.sampler_registry import SAMPLERS
from playground.formats.sampling import Sampling
from playground.formats.strategy import DEFAULT_STRATEGY, read_strategy
from playground.interop.requests import stage_order

Body = dict[str, Any]
_KIND_NAMES = {"lark": "a Lark grammar", "gbnf": "a GBNF grammar", "regex": "a regex", "choices": "a list of choices"}
_CONSTRAINT_OPTIONS = {"fence": "a Markdown fence", "check_afterwards": "keywords that are only checked afterwards"}
# Two characters that a tokenizer may join: both of a word, both punctuation, both spaces, or a space and what follows.
_COULD_BE_ONE_TOKEN = re.compile(r"\w\w|[^\w\s]{2}|\s\s| \S")
_SEEDS = 2**31  # every server accepts seeds below this


@dataclass(frozen=True)
class Server:
    name: str
    label: str
    write: Callable[[RequestBuilder], Body]
    order: tuple[str, ...]  # of all the stages that it has
    own_fields: frozenset[str] = frozenset()  # a request that has one of these is meant for it
    redraws: bool = False  # it masks only once a draw is invalid
    keys: Keys = "named"
    penalty_window: int | None = None  # where a request gives none


class RequestBuilder:
    def __init__(self, scenario: dict[str, Any], server: Server) -> None:
        """`scenario` is what `Scenario.to_dict` gives."""
        self.scenario, self.server, self.unsupported = scenario, server, list[str]()
        self.differences = set[str]()  # those of `unsupported` that the server can be asked for, but does its own way
        self.constraint = Constraint.read(scenario["constraint"]) if scenario["constraint"] else None
        self.sampling = Sampling.read(scenario["sampling"])
        self.stages = stage_order.effective_stages(self.sampling, bool(self.constraint))
        self.seed: int = scenario["seed"] % _SEEDS
        self.template_kwargs: dict[str, Any] = scenario["chat_template_kwargs"]
        self.stop: list[str] = [] if self.constraint else scenario["stop"]  # a server's would cut a constraint
        self.refuse_if(
            scenario["strategy"] != read_strategy({"kind": DEFAULT_STRATEGY}).to_dict(),
            "any strategy but plain sampling",
        )
        self.refuse_if(scenario["token_healing"], "token healing")
        self.refuse_if(scenario["path"], "forced tokens")
        self.refuse_if(scenario["examples"], "examples that are chosen for each prompt")
        self.refuse_if(scenario["corrector"] and self.constraint, "a corrector")
        if not scenario["chat"] and _COULD_BE_ONE_TOKEN.fullmatch(scenario["prompt"][-1:] + scenario["prefill"][:1]):
            self._differs("a prefill that could share a token with the end of the prompt (move it into the prompt)")
        if constraint := self.constraint:
            self._differs(*(what for key, what in _CONSTRAINT_OPTIONS.items() if getattr(constraint, key)))
            if constraint.kind == "json_schema" and constraint.whitespace == "compact":
                self._differs("compact whitespace")
            self.refuse_if(constraint.after and not self._starts_after_prefill(), "free text up to a marker")

    def refuse_if(self, condition: object, what: str) -> None:
        if condition:
            self.unsupported.append(what)

    def _differs(self, *what: str) -> None:
        self.unsupported += what
        self.differences.update(what)

    def conversation(self) -> Body:
        scenario = self.scenario
        if not scenario["chat"]:
            return {"prompt": scenario["prompt"] + scenario["prefill"]}
        prefill = [{"role": "assistant", "content": scenario["prefill"]}] if scenario["prefill"] else []
        return {"messages": [*scenario["history"], {"role": "user", "content": scenario["prompt"]}, *prefill]}

    def check_chain(self, order: Sequence[str]) -> None:
        """`order` is how the server will run all the stages that it has."""
        masked, sampling = bool(self.constraint), self.sampling
        self.unsupported += [
            one.short_name for one in self.stages if one.name not in order and one.role != "constraint"
        ]
        if pair := stage_order.swapped_pair(sampling, masked, order):
            self._differs(f"{pair[0].short_name} before {pair[1].short_name} (it runs them the other way round)")
        if sampling.redraw != self.server.redraws and stage_order.redraw_matters(sampling, masked):
            first = 'a mask ahead of the cuts (it masks only on a redraw: turn on "redraw")'
            self._differs(first if self.server.redraws else "masking on a redraw")

    def settings(self, *stages: str) -> Body:
        """Every setting of these stages, at "off" too, since a server fills in its own for any that is missing."""
        values: Body = {}
        for stage in map(SAMPLERS.__getitem__, stages):
            is_used = stage in self.stages or stage.role == "scale"  # dynamic temperature reads the plain one
            defaults = {key: setting.default for key, setting in stage.settings.items()}
            values |= self.sampling.values_for(stage) if is_used else defaults
        return values

    def choices(self) -> list[str] | None:
        """What is left of each after the prefill, where a server's grammar starts."""
        if not self.constraint or self.constraint.kind != "choices":
            return None
        prefill = "" if self.constraint.after else self.scenario["prefill"]
        rests = [one.removeprefix(prefill) for one in choices_in(self.constraint.text()) if one.startswith(prefill)]
        self.refuse_if(not rests or (prefill and "" in rests), "a prefill that leaves nothing to choose")
        return rests

    def check_constraint(self, kinds: Collection[str]) -> Constraint | None:
        """The constraint, if it is of one of the kinds that the server takes."""
        constraint = self.constraint
        if constraint and constraint.kind not in kinds:
            self.unsupported.append(_KIND_NAMES.get(constraint.kind, "a schema"))
            return None
        self.refuse_if(
            constraint and self.scenario["prefill"] and not constraint.after and constraint.kind != "choices",
            "a prefill inside the constraint (a server starts its grammar after the prefill)",
        )
        return constraint

    def schema(self, faults: Callable[[Body], Iterator[str]]) -> Any:
        """`faults` names what the server would ignore or reject in one subschema, and may rewrite it in place."""
        assert self.constraint
        schema = sandbox.call("exporting.standard_schema", self.constraint)
        waiting = [("", schema), *(schema.get("$defs", {}).items() if isinstance(schema, dict) else ())]
        for name, part in waiting:
            if isinstance(part, dict):
                for what, bracket, advice in (fault.partition(" (") for fault in faults(part)):
                    self._differs(f"{what} in {name}{bracket}{advice}" if name else what + bracket + advice)
                children = (entry for entry in traversal.children(part) if entry[0][0] != "$defs")
                waiting += [(str(steps[1]) if steps[0] == "properties" else name, child) for steps, child in children]
        return schema

    def _starts_after_prefill(self) -> bool:
        assert self.constraint and self.constraint.after
        _, marker, rest = self.scenario["prefill"].partition(self.constraint.after)
        return bool(marker) and not rest


def unsupported_keywords(part: Body, forms: Sequence[set[str]]) -> Iterator[str]:
    """A server reads a subschema as one of its `forms`, each a set of keywords, and drops any other keyword."""
    used = part.keys() - {"type", "$defs", *ANNOTATIONS}
    known = max(forms, key=lambda form: len(used & form))
    for key in sorted(used - known):
        is_known = any(key in form for form in forms)
        yield f"{key} beside {min(used & known)}" if is_known else key

"""Record Explore for one scenario: its reply at every position and, around the places that matter, much more."""

from collections.abc import Iterable
from typing import Any

from playground.base import limits
from playground.base.errors import BusyError, InputError
from playground.base.sequences import shared_length
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.formats.trace import Candidate
from playground.server.events.explore import decoder_for
from playground.server.explore.branches import TreeBuilder
from playground.server.explore.sampling_screen import position_of, steps_of
from playground.server.explore.view import Branch, View
from playground.teaching.course.plan import Place, ScenarioPlan
from playground.teaching.course.recorder import Recorder

_BRANCHES = 3  # at a place where a student arrives; the model's least certain other choice gets one fewer
_BRANCH_REACH = 24  # positions recorded on either side of where a branch leaves the reply


def without_sampling(view: View, length: int | None = None) -> dict[str, Any]:
    """The view that the page sends for requests that do not depend on the samplers."""
    scenario = view.scenario.replace(sampling=Sampling(), seed=0, max_tokens=limits.MAX_TOKENS, path=())
    return {"scenario": scenario.to_dict(), "tokens": view.tokens[:length], "unmasked": view.unmasked}


class ExploreRecorder:
    def __init__(self, recorder: Recorder, scenario: Scenario, planned: ScenarioPlan) -> None:
        self._recorder, self._planned = recorder, planned
        self._fresh = View(scenario=scenario, tokens=scenario.path, forced=tuple(range(len(scenario.path))))
        if off := scenario.constraint_off:  # the page sends the constraint, and says that it is off
            self._fresh = self._fresh.replace(
                scenario=scenario.replace(constraint=off, constraint_off=None), unmasked=True
            )
        self.reply, self._positions = self._completed(self._fresh, "run")
        self._forks: dict[int, int] = {}  # how many branches leave each

    def position(self, place: Place) -> int:
        return self.reply.position if place is None else min(place, self._positions - 1)

    def record(self) -> None:
        reply, scenario, stages = self.reply, self.reply.scenario, self._planned.stages
        entry_points = sorted({self.position(place) for place in self._planned.entry_points})
        if entry_points and scenario.strategy.stepwise:
            self._forks = dict.fromkeys(self._least_certain(entry_points), _BRANCHES - 1) | dict.fromkeys(
                entry_points, _BRANCHES
            )
        for stage in stages:
            self._screen(reply.replace(stage=stage), self._fresh.replace(stage=stage), "run")
        # Those that are seen first come first, so that they share a part.
        self._record_positions(reply, dict.fromkeys([*entry_points, reply.position, *range(self._positions)]), stages)
        self._recorder.record("generate_call", {"scenario": scenario.to_dict()})
        if not self._forks:
            return
        for home in entry_points:
            for stage in sorted({*scenario.sampling.order, "orders"} - stages):
                self._screen(reply.replace(position=home, stage=stage))
        if scenario.constraint:
            self._record_positions(
                reply.replace(unmasked=True, branches=(_as_branch(reply),)), range(self._positions), {None}
            )
        for fork, count in self._forks.items():
            self._look_around(reply.replace(position=fork), count)

    def _completed(self, view: View, generate: str) -> tuple[View, int]:
        while True:
            screen = self._recorder.ask("paint", {"view": view.to_dict(), "generate": generate})
            moved = {key: getattr(screen, key) for key in ("position", "open_end", "rounds")}
            view = view.replace(tokens=view.tokens[: screen.keep] + screen.add, **moved)
            if screen.done:
                return view, screen.positions

    def _screen(self, view: View, start: View | None = None, generate: str = "none") -> None:
        """With a `start`, as the answer to generating from there."""
        asked = start or view
        keep = shared_length(asked.tokens, view.tokens)
        more = {"keep": keep, "add": view.tokens[keep:], "forks": [] if view.branches else sorted(self._forks)}
        data = {"view": asked.to_dict(), "generate": generate}
        self._recorder.record_drawn("paint", data, {"view": view.to_dict()}, **more)

    def _record_positions(self, view: View, positions: Iterable[int], stages: set[str | None]) -> None:
        record, strategy = self._recorder.record, view.scenario.strategy
        is_masked = strategy.stepwise and view.active_scenario().constraint
        record("reply_text", without_sampling(view))
        if is_masked:
            record("parse", without_sampling(view))
        if is_masked and strategy.jumps:
            record("compare_jump", {"scenario": view.scenario.to_dict(), "tokens": view.tokens, "forced": view.forced})
        for position in positions:
            for stage in stages:
                self._screen(view.replace(position=position, stage=stage))
            if is_masked:
                record("explain", without_sampling(view, position))
            if strategy.stepwise and self._planned.entry_points:
                branches = [branch.to_dict() for branch in view.branches]
                record("whole_reply", without_sampling(view) | {"branches": branches, "position": position})

    def _least_certain(self, entry_points: list[int]) -> list[int]:
        """The position, if there is one, where the best token that was not chosen was likeliest."""
        rivals = {
            position: max((c.probability for c in step.candidates if c.allowed and c != step.chosen), default=0)
            for position, step in enumerate(steps_of(self.reply, decoder_for(self._recorder.models, self.reply)))
            if step.real_choice and position not in entry_points
        }
        return sorted(rivals, key=rivals.__getitem__)[-1:]

    def _look_around(self, view: View, count: int) -> None:
        """Open each of the position's tokens in the tree, grow it, and take the likeliest."""
        decoder, before = decoder_for(self._recorder.models, view), view.tokens[: view.position]
        builder, chosen = TreeBuilder(view, decoder), view.tokens[view.position :][:1]
        here, _ = position_of(view, decoder, builder.wanted_here())
        drawn = [node.candidate for node in builder.build(here).nodes() if node.path[:-1] == builder.here]
        others = [
            one for one in here.candidates if (one.token_id,) != chosen and decoder.vocabulary.exists[one.token_id]
        ]
        masked = [one for one in others[:1] if not one.allowed]  # only if it was the best of them
        for stage in self._planned.stages:
            shown = view.replace(stage=stage)
            self._screen(shown.replace(expanded=(before,)))
            for token in filter(None, drawn):
                path = (*before, token.token_id)
                self._screen(shown.replace(selected=path, expanded=() if path[-1:] == chosen else (path,)))
            for token in (one for one in others[:_BRANCHES] if not one.allowed):  # the chart says why
                self._screen(shown.replace(selected=(*before, token.token_id)))
        self._grow(view)
        for token in [*masked, *(one for one in others if one.allowed)][:count]:
            self._branch(view, token)

    def _grow(self, view: View) -> None:
        try:
            grown = self._recorder.record("grow", view.to_dict()).tails
        except BusyError:
            raise
        except InputError:  # there is nothing to grow
            return
        self._screen(view.replace(grown=tuple(grown)))

    def _branch(self, view: View, token: Candidate) -> None:
        fork = view.position
        start = view.replace(
            tokens=(*view.tokens[:fork], token.token_id),
            forced=(*(place for place in view.forced if place < fork), fork),
            unmasked=not token.allowed,
            open_end=False,
            branches=(_as_branch(view),),
        )
        branch, positions = self._completed(start, "fill")
        for stage in self._planned.stages:
            self._screen(branch.replace(stage=stage), start.replace(stage=stage), "fill")
        self._record_positions(
            branch, range(max(0, fork - _BRANCH_REACH), min(positions, fork + _BRANCH_REACH)), {None}
        )


def _as_branch(view: View) -> Branch:
    return Branch(tokens=view.tokens, forced=view.forced)

"""Get a scenario's reply from a server.

Where one request can hold the scenario, the reply is the server's own. A branch, lookahead, or a grammar that the
server does not take needs more: the server goes on from the text so far, and our mask checks each token that it writes.
"""

import re
from contextlib import suppress

import numpy as np

from playground.algorithms.strategies.lookahead import applies_to_options
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.constraints.closed_fields import Closed, closed_field_at
from playground.engine.scores import softmax
from playground.formats.endpoint_reply import (
    EndpointDecision,
    EndpointReply,
    ReportedStep,
    ReportedSteps,
    ReportedToken,
    ScoredOption,
    data_of,
)
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.formats.trace import Finish
from playground.interop.endpoint.apis import Memo, UnscorableError
from playground.interop.endpoint.bodies import UnsupportedError
from playground.interop.endpoint.marking import Marker, marker_for
from playground.interop.endpoint.options import OptionScorer, closed_fields
from playground.interop.endpoint.probe import EndpointModel
from playground.interop.endpoint.replies import as_reply
from playground.interop.endpoint.top_chain import chain_on

_FIRST_CHUNK = 8  # tokens to ask for at once; those after a forbidden one are wasted
_SPACES = b" \t\r\n"
_GREEDY = Sampling.read({"temperature": 0})
_PLAIN = Scenario(prompt="").strategy


class Decoding:
    """One reply."""

    def __init__(self, model: EndpointModel, scenario: Scenario, memo: Memo | None = None) -> None:
        scenario = scenario.with_examples_written()
        self._strategy = scenario.strategy
        self._lookahead = scenario.strategy.chooses_options and bool(scenario.constraint)
        if not scenario.strategy.chooses_options and scenario.strategy != _PLAIN:
            raise InputError("A server's model can be sampled, or run with lookahead. Choose one of those.", "strategy")
        if scenario.path or (scenario.corrector and scenario.constraint):
            raise InputError("Forced tokens and a corrector belong to a local model. Remove them.", "path")
        steering = [stage.label for stage in scenario.sampling.running() if stage.role == "steer"]
        if local := ["Token healing"] if scenario.token_healing else steering:
            raise InputError(f"{local[0]} needs a local model, since it works on the whole vocabulary. Turn it off.")
        self._model, self.api = model, model.api(memo)
        self._scenario = scenario.replace(strategy=_PLAIN, corrector=None)
        self._free = self._scenario.replace(constraint=None, stop=() if scenario.constraint else scenario.stop)
        self._decisions, self._notes = list[EndpointDecision](), list[str]()

    def reply(self, start: ReportedSteps = (), marker: Marker | None = None) -> EndpointReply:
        """With `start`, it goes on from those steps, of a reply that `marker` reads."""
        if self._lookahead:
            self._check_lookahead()
        reply = self._continued(start, marker) if start else self._first()
        if self._lookahead:
            reply = self._with_lookahead(reply, len(start))
        notes = tuple(dict.fromkeys([*self._notes, *reply.notes]))
        counts = {"requests": self.api.requests, "positions": self.api.positions}
        return reply.replace(decisions=tuple(self._decisions), notes=notes, **counts)

    def scorer(self, marker: Marker, steps: ReportedSteps, index: int, closed: Closed) -> OptionScorer:
        free = self._free.replace(sampling=_GREEDY, seed=0, stop=())
        return OptionScorer(self.api, free, marker, steps[:index], closed, steps[index:])

    def _first(self) -> EndpointReply:
        try:
            response = self.api.reply(self._scenario)
        except UnsupportedError as lacking:
            if self._model.why_no_continuing or not (self._scenario.constraint or self._scenario.prefill):
                raise
            self._notes.append(str(lacking))
            return self._continued(())
        figures, ignores_schemas = self._model.mask if self._scenario.constraint else ("before_mask", False)
        if ignores_schemas:
            self._notes.append("This server applies no mask for a schema.")
        if not response.steps and not response.unreal:
            self._notes.append(f"The server's reply has only its text. {self._model.why_no_figures}".strip())
        scenario, own = self._scenario, self._scenario.request_fields or {}
        if scenario.chat and scenario.prefill and not self._model.continues_a_turn(own):
            self._notes.append("This server does not go on from a prefill. It answered with a new turn.")
            scenario = scenario.replace(prefill="")
        reply = as_reply(scenario, response, figures)
        if "tools" in own and scenario.constraint and not reply.text.lstrip().startswith("{"):
            self._notes.append("The model answered with text, where a tool's arguments were expected.")
        self._notes += reply.notes
        return reply

    def _continued(self, start: ReportedSteps, marker: Marker | None = None) -> EndpointReply:
        if reason := self._model.why_no_continuing:
            raise InputError(f"This server cannot take a branch. {reason}")
        marker = marker or marker_for(self._scenario, start)
        if marker.language and marker.language.valid_length(marker.text(start)) < len(marker.text(start)):
            raise InputError("The text so far breaks the constraint, so nothing can follow it.", "prefill")
        steps, finish = self._go_on(marker, start)
        data, language = marker.text(steps), marker.language
        if language:
            self._notes.append("The server wrote on with no grammar, and our mask chose among its top tokens.")
        if language and marker.constraint != self._scenario.constraint and data.startswith(b"`"):
            data = language.answer(data) or b""  # the server, too, leaves its fence out of the reply
        return EndpointReply(text=data.decode(errors="replace"), finish=finish, steps=steps)

    def _go_on(self, marker: Marker, steps: ReportedSteps) -> tuple[ReportedSteps, Finish]:
        language, chunk = marker.language, _FIRST_CHUNK
        while not _is_whole(marker, steps):
            before, room = marker.text(steps), self._scenario.max_tokens - len(steps)
            if room <= 0:
                return steps, "length"
            if language and language.answer(before) is None and len(steps) >= language.compiled.free_tokens:
                steps += (ReportedStep(ReportedToken(language.compiled.marker), by="mask"),)
                continue
            seed = (self._free.seed + len(steps)) % (limits.SEED + 1)  # or each request would make the same draws
            asked = self._free.replace(max_tokens=min(room, chunk) if language else room, seed=seed)
            response = self.api.go_on(asked, steps)
            if response.reply.text and not response.steps:
                raise InputError("The server gave no usable log-probabilities for the rest of the reply.")
            steps, refused = _accepted(marker, steps, response.steps)
            is_cut_off = response.reply.cut_off and response.steps
            if _is_whole(marker, steps) or (not refused and is_cut_off):
                chunk *= 2
            elif not refused and (not language or language.next_bytes(marker.text(steps))[1]):
                break
            elif mended := self._in_place_of(marker, steps, refused):
                steps, chunk = steps + mended, _FIRST_CHUNK
            else:
                so_far = brief(marker.text(steps).decode(errors="replace")[-60:])
                stuck = f"None of the server's top tokens fits the constraint after {so_far}, so our mask cannot go on."
                raise InputError(" ".join([*self._notes, stuck, "Say in the prompt what form the reply takes."]))
        return steps, "eos"

    def _in_place_of(self, marker: Marker, steps: ReportedSteps, refused: ReportedStep | None) -> ReportedSteps:
        """The top token that the mask allows; else what must come next; else the best whole option."""
        assert marker.constraint and marker.language
        before, top = marker.text(steps), refused.top if refused else ()
        if refused and any(allowed := [mark is True for mark in marker.allows(before, list(top))]):
            settings = self._scenario.sampling.only(lambda stage: stage.monotone and stage.role != "constraint")
            scores = np.array([one.logprob if mark else -np.inf for one, mark in zip(top, allowed, strict=True)])
            drawn = chain_on(scores, settings, np.array(allowed), self._free.seed, len(steps)).draw()
            return (refused._replace(token=top[drawn], by="mask"),)
        following = marker.language.next_bytes(before)[0]
        if len(solid := [byte for byte in following if byte not in _SPACES] or following[-1:]) == 1:
            text = bytes(solid) + marker.language.forced(before + bytes(solid))
            # The marks after a word often share a token with what follows, and that is the model's to choose.
            text = re.sub(rb"(?<=\w)[^\w\x80-\xff]+\Z", b"", text)
            return (ReportedStep(ReportedToken(text), top, "before_mask", "mask"),)
        if (closed := closed_field_at(marker.constraint, before)) and not self._model.why_no_scoring:
            scorer = self.scorer(marker, steps, len(steps), closed)
            with suppress(UnscorableError):
                return scorer.steps(self._decide(scorer))
        if marker.language.next_bytes(before)[1]:
            return (ReportedStep(ReportedToken(b"end", role="end"), top, "before_mask", "mask"),)
        return ()

    def _check_lookahead(self) -> None:
        if reason := self._model.why_no_scoring:
            raise InputError(f"Lookahead needs a server that can score whole options. {reason}", "strategy")
        roles = {stage.role for stage in self._scenario.sampling.running()}
        if "ban" in roles:
            raise InputError("On a server, lookahead cannot apply a ban or a bias. Remove it.", "sampling")
        if "penalty" in roles:
            self._notes.append("On a server, lookahead scores the options with no penalties.")

    def _with_lookahead(self, reply: EndpointReply, checked: int) -> EndpointReply:
        marker = marker_for(self._scenario, reply.steps, reply.text)
        if not any(step.top for step in reply.steps):
            raise InputError(" ".join(["Lookahead needs the reply's top tokens, and it came with none.", *reply.notes]))
        if reply.thinking and reply.thinking.strip().encode() not in data_of(reply.steps):
            raise InputError("The server does not give the reasoning's tokens, so nothing after them can be scored.")
        while found := next(closed_fields(marker, reply.steps, checked), None):
            scorer = self.scorer(marker, reply.steps, *found)
            index, chosen, taken = found[0], self._decide(scorer), scorer.taken()
            if taken and taken[0] == chosen:
                checked = index + taken[1]
            else:
                start = reply.steps[:index] + scorer.steps(chosen)
                reply, checked = self._continued(start, marker).replace(thinking=reply.thinking), len(start)
        return reply

    def _decide(self, scorer: OptionScorer) -> int:
        closed, sampling, start = scorer.closed, self._scenario.sampling, len(scorer.before)
        offsets, scale = self._strategy.calibration_of(closed)
        logprobs, kinds = scorer.scores(np.array(offsets), everything=not sampling.greedy_stage())
        scored = [kind != "at_most" for kind in kinds]
        scores = (logprobs - offsets) * scale
        left = np.where(scored, scores, -np.inf)
        chosen = chain_on(left, sampling.only(applies_to_options), np.array(scored), self._free.seed, start).draw()
        shares = softmax(scores)
        if not any(offsets):  # a calibration is fitted to the scores as they are
            if kinds[chosen] == "at_least" and (taken := scorer.taken()):
                chosen = taken[0]  # lower bounds do not show that another is better than the server's own
            ceilings = np.array(
                [scorer.upper_bound(n) if kind == "at_least" else logprobs[n] for n, kind in enumerate(kinds)]
            )
            ceilings[chosen] = logprobs[chosen] if scored[chosen] else -np.inf
            shares[chosen] = softmax(ceilings * scale)[chosen]
        options = [
            ScoredOption(text=name, logprob=logprob, kind=kind, offset=offset, after=after)
            for name, logprob, kind, offset, after in zip(closed.names, logprobs, kinds, offsets, shares, strict=True)
        ]
        decision = EndpointDecision(start=start, field=closed.field, options=options, chosen=chosen)
        self._decisions = [*(earlier for earlier in self._decisions if earlier.start < start), decision]
        return chosen


def _is_whole(marker: Marker, steps: ReportedSteps) -> bool:
    """It has ended, or only whitespace could follow."""
    if steps and steps[-1].token.role != "text":
        return True
    following, is_complete = marker.language.next_bytes(marker.text(steps)) if marker.language else ([], False)
    return is_complete and set(following) <= set(_SPACES)


def _accepted(marker: Marker, steps: ReportedSteps, fresh: ReportedSteps) -> tuple[ReportedSteps, ReportedStep | None]:
    """With those of the fresh steps that the mask allows, and the first that it does not."""
    before = marker.text(steps)
    for step in (one._replace(figures="before_mask") for one in fresh):
        if marker.allows(before, [step.token])[0] is False:
            return steps, step
        steps, before = (*steps, step), before + step.token.piece
    return steps, None

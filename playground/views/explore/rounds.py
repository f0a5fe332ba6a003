"""The views of best-of-N and of speculative sampling."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from playground.analysis.explore.speculation import Pace, acceptance_chance
from playground.constraints.language import Verdict
from playground.formats.trace import Drafted, Hypothesis, Speculation, SpeculativeRound
from playground.views.digits import apart, chances_apart
from playground.views.explore.constraint import refusal
from playground.views.inline import block, bold, pair, styled
from playground.views.markup import NOTHING, Caption, button, card, code, paragraph, say, say_counted, table
from playground.views.text import count, percent


def ranking_caption(ranking: Sequence[Hypothesis], by: str, final: bool) -> Caption:
    best, title = ranking[0], say("Best of {count}.", count=len(ranking))
    if not final:
        return Caption("plain", title, say("The replies grow as one batch, ranked so far by {measure}.", measure=by))
    score = {"measure": by, "score": apart(one.score for one in ranking)(best.score)}
    if best.passed is False:
        body = say(
            "A validator only picks among samples; unlike a mask, it cannot steer them. The reply shown fails "
            "it, and merely has the best {measure}, {score}.",
            **score,
        )
        return Caption("warning", say("None of the {count} passes.", count=len(ranking)), body)
    different = count(len({one.text for one in ranking}), "different text") + "."
    winner = say("The winner has the best {measure}, {score}.", **score)
    if passed := sum(bool(one.passed) for one in ranking):
        winner = say(
            "{count} passed the validator. Among those, the winner has the best {measure}, {score}.",
            count=passed,
            **score,
        )
    return Caption("plain", title, paragraph(different, winner))


def ranking_panel(
    ranking: Sequence[Hypothesis], by: str, final: bool, refused: Mapping[int, tuple[str, Verdict]]
) -> Markup:
    """`refused` has, by place in the ranking, each text that the validator read and failed, with its verdict."""
    scores = [one.score for one in ranking]
    judged, write = ranking[0].passed is not None, apart(scores, 0 if all(s == int(s) for s in scores) else 2)
    finishes = {"dead_end": "(dead end)", "length": "(cut off)" if final else NOTHING}
    rows = []
    for place, one in enumerate(ranking):
        verdict = styled("✓ passes", "good") if one.passed else styled("✕ fails", "bad")
        why = styled(refusal(*refused[place], lead=16), "note") if place in refused else NOTHING
        rows.append(
            [
                paragraph(
                    bold(f"{place + 1}."), code(one.text) if one.text else "(empty)", finishes.get(one.finish), why
                ),
                len(one.token_ids),
                write(one.total) if one.total == one.score else f"{one.total:.2f}",
                bold(write(one.score)),
                *([verdict] if judged else []),
                button("Explore", "adopt", "small", tokens=one.token_ids),
            ]
        )
    headings = ["reply", "tokens", "total", "score", *(["validator"] if judged else [])]
    hint = say("score: the {measure} · total: the model's own log-probability", measure=by)
    return card("The samples, ranked", hint, table([*headings, "open"], rows, "wrap"))


def round_caption(round_: SpeculativeRound, number: int) -> Caption:
    accepted = sum(drafted.accepted for drafted in round_.drafted)
    proposed = count(len(round_.drafted), "token")
    body = f"The draft proposed {proposed}, and one call to the target accepted {accepted}."
    if round_.dead_end:
        return Caption("warning", "Dead end.", paragraph(body, "Then the target's chain left no token."))
    extra = next((code(token) for token in round_.residual if token.token_id == round_.extra), NOTHING)
    then = say("The same call gave a bonus token, {token}.", token=extra) if extra else NOTHING
    if accepted < len(round_.drafted):
        rejected = code(round_.drafted[accepted])
        then = say(
            "It rejected {rejected}, and drew {token} from the residual instead.", rejected=rejected, token=extra
        )
    return Caption("plain", say("Round {number}.", number=number), paragraph(body, then))


def _test_row(drafted: Drafted) -> list[str]:
    chance, shares = acceptance_chance(drafted), [code(drafted), percent(drafted.q), percent(drafted.p or 0)]
    if drafted.draw is None:
        return [*shares, percent(chance), "–", styled("dropped", "hint")]
    write = chances_apart([chance, drafted.draw])
    verdict = styled("✓ accepted", "good") if drafted.accepted else styled("✕ rejected", "bad")
    return [*shares, write(chance), write(drafted.draw), verdict]


def _further_token(round_: SpeculativeRound) -> Markup:
    if not round_.residual:
        return card("No further token", "", block("The reply stopped within the draft."))
    rows = [
        [
            code(token),
            *(percent(min(1, share)) for share in (token.p, token.q, token.share)),
            bold("◀ drawn") if token.token_id == round_.extra else "",
        ]
        for token in round_.residual
    ]
    if all(drafted.accepted for drafted in round_.drafted):
        bonus = table(["token", "target p", "result"], [[*row[:2], row[-1]] for row in rows])
        return card("The bonus token", "drawn from the target alone", bonus)
    residual = table(["token", "target p", "draft q", "residual", "result"], rows)
    return card("The residual", "max(0, p − q), scaled to 100%: what the draft left short", residual)


def round_panel(rounds: Sequence[SpeculativeRound], current: int) -> Markup:
    headings = ["drafted", "draft q", "target p", "min(1, p ÷ q)", "random draw", "verdict"]
    tests = card(
        "The accept test",
        "accepted if the draw is below p ÷ q; both are after the chain",
        table(headings, list(map(_test_row, rounds[current].drafted))),
    )
    return pair(tests, _further_token(rounds[current])) + totals_card(rounds)


def totals_card(rounds: Sequence[SpeculativeRound]) -> Markup:
    if not (totals := Speculation.of(rounds)).checked:
        return card("All the rounds together", "", block("Nothing was drafted, so each token took a call of its own."))
    summary = paragraph(
        say_counted("There was {count:,} round.", "There were {count:,} rounds.", totals.target_calls),
        f"The draft proposed {count(totals.drafted, 'token')}.",
        say(
            "The target tested {tested} and accepted <b>{rate}</b> of those. That is <b>{gain:.2f}</b> tokens of "
            "reply for each call to the target.",
            tested=totals.checked,
            rate=percent(totals.acceptance_rate),
            gain=totals.tokens_per_target_call,
        ),
    )
    return card("All the rounds together", "", block(summary))


def timing(speculative: tuple[float, int], alone: tuple[float, int], description: str) -> Markup:
    """Each argument is seconds and tokens."""
    pace = Pace.of(speculative, alone)
    measured = say(
        "Measured once, on {machine}: <b>{with_draft:.0f} ms</b> a token with the draft, and "
        "<b>{alone:.0f} ms</b> with the target alone.",
        machine=description,
        with_draft=pace.with_draft,
        alone=pace.alone,
    )
    verdicts = {
        True: say("Here speculation is <b>{ratio:.2f} times as fast</b>.", ratio=pace.ratio),
        None: say("Here speculation is <b>no faster</b>."),
        False: say(
            "Here speculation is <b>{ratio:.2f} times as slow</b>. Making and checking the drafts costs more than the "
            "calls that they save.",
            ratio=pace.ratio,
        ),
    }
    return block(paragraph(measured, verdicts[pace.draft_wins]))

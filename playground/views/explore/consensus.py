"""A vote's tally and MBR's matrix of utilities, and why the winner need not be the likeliest sample."""

from collections.abc import Sequence

from markupsafe import Markup

from playground.formats.trace import Hypothesis
from playground.views.digits import apart
from playground.views.explore.beams import quoted
from playground.views.inline import block, bold, styled, weight
from playground.views.markup import Caption, card, macro, paragraph, say, table
from playground.views.text import count

_matrix = macro("consensus.html", "matrix")
_MOST_SAMPLES = 12  # in the matrix, and answers in the tally


def has_consensus(ranking: Sequence[Hypothesis]) -> bool:
    return any(sample.answer is not None for sample in ranking)


def _likeliest(ranking: Sequence[Hypothesis]) -> int:
    return max(range(len(ranking)), key=lambda place: ranking[place].total)


def consensus_caption(ranking: Sequence[Hypothesis]) -> Caption:
    return _vote_caption(ranking) if ranking[0].utilities is None else _mbr_caption(ranking)


def consensus_panel(ranking: Sequence[Hypothesis]) -> Markup:
    return _tally(ranking) if ranking[0].utilities is None else _utilities(ranking)


def _vote_caption(ranking: Sequence[Hypothesis]) -> Caption:
    winner, likeliest = ranking[0], ranking[_likeliest(ranking)]
    title = say("A vote among {samples}.", samples=count(len(ranking), "sample"))
    won = say(
        "{answer} wins, with {votes}.", answer=quoted(winner.answer or ""), votes=count(int(winner.score), "vote")
    )
    if any(one.score == winner.score and one.answer != winner.answer for one in ranking):
        won = paragraph(won, "That is a tie, which goes to the likelier sample.")
    if likeliest.answer == winner.answer:
        return Caption("plain", title, paragraph(won, "The likeliest single sample gives the same answer."))
    other = say("The likeliest single sample, at {total:.2f}, has no answer that counts.", total=likeliest.total)
    if likeliest.answer is not None:
        other = say(
            "The likeliest single sample, at {total:.2f}, says {answer}, which gets only {votes}: an answer that many "
            "less likely replies share can outweigh it.",
            total=likeliest.total,
            answer=quoted(likeliest.answer),
            votes=count(int(likeliest.score), "vote"),
        )
    return Caption("plain", title, paragraph(won, other))


def _tally(ranking: Sequence[Hypothesis]) -> Markup:
    voters: dict[str | None, list[Hypothesis]] = {}
    for sample in sorted(ranking, key=lambda sample: sample.answer is None):
        voters.setdefault(sample.answer, []).append(sample)
    likeliest, rows = ranking[_likeliest(ranking)], []
    listed = [answer for n, answer in enumerate(voters) if n < _MOST_SAMPLES or answer in (None, likeliest.answer)]
    for answer in listed:
        own = voters[answer]
        marks = paragraph(
            styled("✓ wins" if answer == ranking[0].answer else "", "good"),
            styled("has the likeliest sample" if answer == likeliest.answer else "", "hint"),
        )
        name = say("no answer, or not valid") if answer is None else quoted(answer, 60)
        best = max(sample.total for sample in own)
        rows.append([paragraph(name, marks), bold(len(own)), weight(len(own) / len(ranking)), f"{best:.2f}"])
    more = (
        f"Not shown: {count(len(voters) - len(listed), 'answer')} with no more votes than these."
        if len(listed) < len(voters)
        else ""
    )
    headings = ["answer", "votes", "share", "best total"]
    return card(
        "The tally",
        "best total: the log-probability of its likeliest sample",
        table(headings, rows, "tally") + block(more, "hint"),
    )


def _mbr_caption(ranking: Sequence[Hypothesis]) -> Caption:
    place, write = _likeliest(ranking), apart((one.score for one in ranking), 1)
    won = say(
        "Sample 1 wins because it is the most like all the samples: its mean overlap with them is {score} out of 100.",
        score=write(ranking[0].score),
    )
    other = say("It is also the likeliest of them.")
    if place:
        other = say(
            "Sample {number} is the likeliest ({total:.2f} against {own:.2f}), but its mean overlap is {score}.",
            number=place + 1,
            total=ranking[place].total,
            own=ranking[0].total,
            score=write(ranking[place].score),
        )
    return Caption("plain", say("MBR among {samples}.", samples=count(len(ranking), "sample")), paragraph(won, other))


def _utilities(ranking: Sequence[Hypothesis]) -> Markup:
    likeliest, write = _likeliest(ranking), apart((one.score for one in ranking), 1)
    answers = [sample.answer for sample in ranking]
    firsts = [place for place, answer in enumerate(answers) if answers.index(answer) == place]  # copies share a row
    likeliest = answers.index(answers[likeliest])
    places = sorted({likeliest, *firsts[: _MOST_SAMPLES - (likeliest not in firsts[:_MOST_SAMPLES])]})
    rows = [
        {
            "number": place + 1,
            "text": say("(no answer)") if (answer := ranking[place].answer) is None else quoted(answer, 200),
            "mark": paragraph(
                styled("likeliest" if place == likeliest else "", "hint"),
                styled(f"× {copies}" if (copies := answers.count(answers[place])) > 1 else "", "hint"),
            ),
            "utilities": [(ranking[place].utilities or [])[other] for other in places],
            "mean": write(ranking[place].score),
        }
        for place in places
    ]
    hint = say("each row's overlap with each column (chrF: shared runs of characters), 0 to 100; empty text has none")
    if len(places) < len(ranking):
        hint += say(" · {shown} are shown; the mean is over all {count}", shown=len(places), count=len(ranking))
    return card("The utilities", hint, _matrix(rows))

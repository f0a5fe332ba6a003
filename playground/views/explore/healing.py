"""Token healing: the token taken back, and the first token's distribution before and after."""

from collections.abc import Sequence

from markupsafe import Markup

from playground.base.tokens import Token
from playground.formats.trace import HealedToken, Likely
from playground.views.inline import weight
from playground.views.markup import Caption, code, macro, say_counted, table
from playground.views.text import percent

_draw = macro("healing.html", "healing")


def healing_caption(healed: HealedToken) -> Caption:
    body = say_counted(
        "The last token given, {token}, was taken back. No other token starts with its text, so it comes again.",
        "The last token given, {token}, was taken back. The first token is now one of the {count:,} that start with "
        "its text. The model gave those {mass} in all, which is scaled up to 100%.",
        healed.extensions,
        token=code(healed.token),
        mass=percent(healed.mass),
    )
    return Caption("plain", "Token healing.", body)


def healing_panel(healed: HealedToken, given: Sequence[Token]) -> Markup:
    """`given` are the tokens that the model reads before the one taken back."""

    def bars(tokens: Sequence[Likely]) -> Markup:
        return table(["next token", "probability"], [[code(one), weight(one.probability)] for one in tokens])

    return _draw(healing_caption(healed).body, given[-4:], healed.token, bars(healed.before), bars(healed.after))

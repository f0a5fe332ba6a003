"""Text that the constraint forces, which jump-forward writes without asking the model."""

from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder


def with_forced_text(decoder: Decoder, path: Tokens) -> Tokens:
    """Return the path, followed by the tokens of any text that the constraint forces there."""
    # One token at a time, so that a run which is stepped splits the text in the same places.
    while not decoder.is_finished(path) and (token := forced_token(decoder, path)) is not None:
        path += (token,)
    return path


def forced_token(decoder: Decoder, path: Tokens) -> int | None:
    """The first of the tokenizer's own tokens for the forced text. None where the next token needs a draw."""
    if not decoder.masks or (decoder.healing and not path):
        return None
    language, text = decoder.masks.language, decoder.data(path)
    forced = decoder.pending_marker(path) or language.forced(text)
    only_end = not forced and not language.next_bytes(text)[0]
    tokens = decoder.vocabulary.end_tokens if only_end else decoder.vocabulary.encode_if_possible(forced)
    if not tokens or not (allowed := decoder.allowed(path))[tokens[0]]:  # a marker waits for a character to end
        return None
    # A ban or a bias on any token that could come here changes the choice, so it needs a draw.
    return None if decoder.ban_shifts(path)[allowed].any() else tokens[0]

"""The vocabulary of a transformers fast tokenizer."""

import inspect
import json
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.model.vocabulary import History, Vocabulary

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


class TokenizerVocabulary(Vocabulary):
    def __init__(self, tokenizer: Any, width: int, end_tokens: Sequence[int]) -> None:
        # A copy that reads "<|endoftext|>" in a reply as text, and never pads or truncates.
        self._plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._plain.no_padding()
        self._plain.no_truncation()
        self._plain.encode_special_tokens = True
        added = self._plain.get_added_tokens_decoder()
        special = {token for token in added if added[token].special} | set(tokenizer.all_special_ids)
        super().__init__(_pieces(self._plain, width), end_tokens, {t for t in special if t < width})
        self._tokenizer, self.chat_template = tokenizer, str(tokenizer.chat_template or "")
        self._lock = threading.Lock()  # a call to a transformers tokenizer changes its settings

    def _encode_prompt(
        self, prompt: str, chat: bool, history: History = (), template_kwargs: Mapping[str, Any] | None = None
    ) -> Tokens:
        if chat and not self.chat_template:
            return super()._encode_prompt(prompt, chat)
        with self._lock:
            if chat:
                prompt = self._in_template([*history, ("user", prompt)], template_kwargs or {})
            tokens = self._tokenizer(prompt, add_special_tokens=not chat, verbose=False)["input_ids"]
        if not prompt or not tokens:
            start = self._tokenizer.bos_token_id
            tokens = [self.end_tokens[0] if start is None else start]
        if max(tokens) >= len(self):
            raise InputError(f"The prompt holds token {max(tokens)}, which the model lacks.", field="prompt")
        return tuple(tokens)

    def _in_template(self, turns: list[tuple[str, str]], template_kwargs: Mapping[str, Any]) -> str:
        apply = self._tokenizer.apply_chat_template
        # One of the function's own arguments, such as chat_template, would run a visitor's code.
        reserved = {*inspect.signature(apply).parameters, "messages", "conversations"} - {"tools", "documents"}
        if taken := reserved.intersection(template_kwargs):
            raise InputError(f"{min(taken)} is not a switch of a chat template.", field="chat_template_kwargs")
        messages = [{"role": role, "content": text} for role, text in turns]
        try:
            return str(apply(messages, add_generation_prompt=True, tokenize=False, **template_kwargs))
        except (TemplateError, TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise InputError(f"The model's chat template refuses this: {str(error)[:200]}", field="history") from None

    def encode(self, data: bytes) -> Tokens:
        """The tokenizer's own tokens for these bytes, where they spell them exactly."""
        text = data.decode(errors="replace")
        # SentencePiece puts a space before a text. After a line break, dropped again below, it does not.
        for lead in ("", "\n"):
            tokens = self._plain.encode(lead + text, add_special_tokens=False).ids
            for skipped in range(3 if lead else 1):
                rest = tokens[skipped:]
                if all(t < len(self) and self.is_text[t] for t in rest) and self.data(rest) == data:
                    return tuple(rest)
        return super().encode(data)


def _pieces(tokenizer: Tokenizer, width: int) -> list[bytes]:
    """The bytes that each token adds in the middle of a text."""
    decoder = json.dumps(json.loads(tokenizer.to_str())["decoder"])
    names = {token: name for name, token in tokenizer.get_vocab().items() if token < width}
    added = tokenizer.get_added_tokens_decoder()
    if '"ByteLevel"' in decoder:
        # Byte-level BPE writes each byte as one printable character.
        alphabet = {character: bytes([byte]) for byte, character in bytes_to_unicode().items()}
        pieces = {
            token: name.encode() if token in added else b"".join(alphabet.get(c) or c.encode() for c in name)
            for token, name in names.items()
        }
    else:
        # Decoders strip the space from a text's first token, so decode each token after another.
        anchor = next(token for token in sorted(names) if token not in added and names[token].isalnum())
        lead = len(tokenizer.decode([anchor]))
        texts = tokenizer.decode_batch([[anchor, token] for token in names], skip_special_tokens=False)
        pieces = {token: text[lead:].encode() for token, text in zip(names, texts, strict=True)}
        for token, name in names.items():
            if '"ByteFallback"' in decoder and (byte := _BYTE_TOKEN.fullmatch(name)):
                pieces[token] = bytes.fromhex(byte[1])
    return [pieces.get(token, b"") for token in range(width)]

"""A scenario is the whole input: the example, the saved file and the API's argument."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    SerializeAsAny,
    StrictBool,
    ValidationInfo,
    model_validator,
)

from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import TokenId, Tokens
from playground.base.validation import Format, Frozen, Text, Version, between, text_up_to
from playground.constraints.source import DEFAULT_MAX_TOKENS, Constraint
from playground.formats.corrector import CorrectorBase, read_corrector
from playground.formats.examples import Examples
from playground.formats.sampling import Sampling
from playground.formats.strategy import DEFAULT_STRATEGY, Strategy, read_strategy
from playground.model.registry import DEFAULT_MODEL
from playground.model.vocabulary import Vocabulary

PLACEHOLDER = "{input}"
_ANY_PLACEHOLDER = re.compile(r"\{([^\W\d][\w.-]*(?: [\w.-]+)*)\}")

# How the common chat templates open a turn. The page uses it too, so it must also be a JavaScript regex.
TEMPLATE_MARK = r"<\|(im_start|start_header_id|user|assistant|system|start)\|>|\[INST\]|<start_of_turn>|<｜User｜>"


class Turn(Format):
    role: Literal["system", "user", "assistant", "tool"]
    content: Text


def _check_characters(given: Any) -> None:
    if re.search("[\ud800-\udfff]", json.dumps(given, ensure_ascii=False)):
        raise ValueError("holds half of a surrogate pair")


def _frozen_template_arguments(given: dict[str, JsonValue]) -> Frozen:
    _check_characters(given)
    if len(json.dumps(given)) > limits.TEXT_CHARS:
        raise ValueError(f"is over the limit of {limits.TEXT_CHARS:,} characters")
    return Frozen(given)


def _frozen_request_fields(given: dict[str, JsonValue] | None) -> Frozen | None:
    _check_characters(given)
    if len(json.dumps(given)) > 2 * limits.CONSTRAINT_CHARS:
        raise ValueError(f"is over the limit of {2 * limits.CONSTRAINT_CHARS:,} characters")
    return None if given is None else Frozen(given)


def _read_strategy(given: Any, info: ValidationInfo) -> Any:
    return read_strategy(given, info.context)


StopText = Annotated[str, Field(min_length=1), text_up_to(limits.MARKER_CHARS)]


class Scenario(Format):
    """One decoding experiment. docs/api.md describes each field."""

    # `playground/__init__.py` sets these from `interop/requests`, which this layer may not import.
    read_request: ClassVar[Callable[[Any], Any]]
    write_request: ClassVar[Callable[[dict[str, Any], str], dict[str, Any]]]

    version: Version = 1
    model: Annotated[str, text_up_to(1000)] = DEFAULT_MODEL
    prompt: Text
    chat: StrictBool = False
    history: tuple[Turn, ...] = Field(default=(), max_length=limits.TURNS)
    chat_template_kwargs: Annotated[dict[str, JsonValue], AfterValidator(_frozen_template_arguments)] = Field(
        default_factory=Frozen
    )
    examples: Examples | None = None
    prefill: Text = ""
    token_healing: StrictBool = False
    path: tuple[TokenId, ...] = Field(default=(), max_length=limits.MAX_TOKENS)
    constraint: Constraint | None = None
    constraint_off: Constraint | None = None  # kept so that the page can switch it on again; never applied
    corrector: Annotated[SerializeAsAny[CorrectorBase] | None, BeforeValidator(read_corrector)] = None
    sampling: Sampling = Field(default_factory=lambda: Sampling.read({}))
    strategy: Annotated[SerializeAsAny[Strategy], BeforeValidator(_read_strategy)] = Field(
        default_factory=lambda: read_strategy({"kind": DEFAULT_STRATEGY})
    )
    stop: Annotated[tuple[StopText, ...], BeforeValidator(lambda s: [s] if isinstance(s, str) else s or ())] = Field(
        default=(), max_length=limits.STOP_TEXTS
    )
    max_tokens: Annotated[int, between(1, limits.MAX_TOKENS, whole=True)] = DEFAULT_MAX_TOKENS
    seed: Annotated[int, between(0, limits.SEED, whole=True)] = 0
    request_fields: Annotated[dict[str, JsonValue] | None, AfterValidator(_frozen_request_fields)] = None

    @classmethod
    def read(cls, value: Any) -> Self:
        """From what `to_dict` gave, from a server's request, or from a curl command that holds one."""
        return super().read(cls.read_request(value))

    @model_validator(mode="before")
    @classmethod
    def _implied_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        implied: dict[str, Any] = {"chat": True} if given.get("history") or given.get("chat_template_kwargs") else {}
        if "max_tokens" not in given and given.get("constraint"):
            with suppress(InputError):  # its own field reports that
                implied["max_tokens"] = Constraint.read(given["constraint"]).default_max_tokens()
        return implied | given

    @model_validator(mode="after")
    def _turns_need_a_template(self) -> Self:
        if not self.chat and (self.history or self.chat_template_kwargs):
            raise ValueError("has a history or chat_template_kwargs, which need chat to be true")
        return self

    def placeholders(self) -> list[str]:
        """The names that the prompt has in braces."""
        return list(dict.fromkeys(_ANY_PLACEHOLDER.findall(self.prompt)))

    def with_inputs(self, inputs: Mapping[str, str]) -> Self:
        """With those placeholders filled in, in a stage's own prompt too. Braces inside an input stay as they are."""

        def filled(text: str) -> str:
            return _ANY_PLACEHOLDER.sub(lambda found: inputs.get(found[1], found[0]), text)

        settings = (one for stage in self.sampling.running() if stage.second for one in stage.settings.values())
        prompts = {one.name: filled(getattr(self.sampling, one.name)) for one in settings if one.kind == "text"}
        sampling = self.sampling.replace(**prompts) if prompts else self.sampling
        return self.read({**dict(self), "prompt": filled(self.prompt), "sampling": sampling})

    def with_examples_written(self) -> Self:
        """The same, with the examples for its prompt as earlier turns or, in raw text, ahead of the prompt."""
        if not self.examples:
            return self
        chosen = self.examples.before(self.prompt)
        bare = self.replace(examples=None, strategy=self.strategy.with_priors(self.examples.priors(self.prompt)))
        if not self.chat:
            return bare.replace(prompt="".join(f"{x.prompt}{x.reply}\n\n" for x in chosen) + self.prompt)
        turns = [(Turn(role="user", content=x.prompt), Turn(role="assistant", content=x.reply)) for x in chosen]
        return bare.replace(history=sum(turns, self.history))

    def to_request(self, server: str = "openai") -> dict[str, Any]:
        """The body of a request that does the same on "openai", "vllm", "llama.cpp" or "ollama".

        Raises InputError, naming what that server cannot be asked to do.
        """
        return type(self).write_request(self.to_dict(), server)

    def prompt_tokens(self, vocabulary: Vocabulary) -> Tokens:
        whole = self.with_examples_written()
        history = tuple((turn.role, turn.content) for turn in whole.history)
        return vocabulary.encode_prompt(whole.prompt, self.chat, history, Frozen(self.chat_template_kwargs))

    def wraps_a_template(self) -> bool:
        texts = (self.prompt, *(turn.content for turn in self.history))
        return self.chat and any(re.search(TEMPLATE_MARK, text) for text in texts)

    def model_names(self) -> list[str]:
        """Its own model, then any that its strategy needs, then any that its samplers need."""
        return [self.model, *self.strategy.values_of("model").values(), *self.chain().models().values()]

    def with_models(self, rename: Callable[[str], str]) -> Self:
        """With each of `model_names` replaced."""
        others = {key: rename(name) for key, name in self.strategy.values_of("model").items()}
        renamed = self.replace(model=rename(self.model), strategy=self.strategy.replace(**others))
        named = {key: rename(name) for key, name in self.sampling.models().items()}
        return renamed.replace(sampling=self.sampling.replace(**named)) if named else renamed

    def is_deterministic(self) -> bool:
        return not self.strategy.draws or self.sampling.is_deterministic()

    def chain(self) -> Sampling:
        """The stages that its strategy applies."""
        return self.sampling.only(self.strategy.uses) if self.strategy.unused else self.sampling

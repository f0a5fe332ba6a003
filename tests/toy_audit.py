"""A toy whose next token is a function of the text so far, prompt included, and audits on it."""

import string

import numpy as np
from toy import ToyModel
from toy_page import Toys

from playground import service


class TextModel(ToyModel):
    """`likes(text)` gives some tokens their probabilities. The others, "<end>" among them, share what is left."""

    def __init__(self, words, likes):
        super().__init__(list(dict.fromkeys([*words, *string.printable])))
        self.likes = likes

    def logits(self, paths, cost):
        cost.passes += 1
        return [np.log(self.row(self.vocabulary.text(path))).astype(np.float32) for path in paths]

    def row(self, text):
        liked = self.likes(text)
        row = np.full(self.end + 1, max(1e-9, 1 - sum(liked.values())) / (self.end + 1 - len(liked)))
        for piece, probability in liked.items():
            row[self.vocabulary.pieces.index(piece.encode())] = probability
        return row / row.sum()


def labeller(first_tokens, words=("cat", "dog", "cow", "fox")):
    """After "input:" it writes one word, as `first_tokens(input)` says, and ends."""

    def likes(text):
        given, colon, reply = text.rpartition("\n")[2].rpartition(":")
        return {} if not colon else {"<end>": 0.99} if reply else first_tokens(given)

    return TextModel(words, likes)


def audited(model, cases, choices=("cat", "dog", "cow"), fixes=None, options=None, **fields):
    scenario = {"prompt": "{input}:", "constraint": {"source": list(choices)}, "sampling": {"temperature": 0}}
    return service.audit(Toys(model), scenario | fields, cases, {"fixes": fixes, **(options or {})})


def pets(count=30, labels=("cat", "dog", "cow")):
    """Each input names its own label."""
    return [{"input": f"{labels[n % len(labels)]} {n}", "reply": labels[n % len(labels)]} for n in range(count)]


def fond_of_cats(given):
    """It doubles the odds of the animal that the input names, but starts at five to one for cat."""
    weights = {word: (5 if word == "cat" else 1) * (2 if word in given else 1) for word in ("cat", "dog", "cow")}
    return {word: 0.9 * weight / sum(weights.values()) for word, weight in weights.items()}

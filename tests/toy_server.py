"""Run as a script: the real server and its flags, with every model a toy. It starts without torch."""

import os
import signal
import sys
import threading
import time
import zlib

import numpy as np

from playground import cli
from playground.base import limits
from playground.cli import common
from playground.model.batching import SharedModel
from playground.model.registry import Models, full_name
from playground.model.vocabulary import Vocabulary
from playground.teaching.course import tasks
from playground.teaching.lessons.catalogue import catalogue

WORDS = [
    f" {word}".encode() for word in ("the", "a", "cat", "dog", "sat", "ran", "on", "to", "mat", "sea", "and", "red")
]
VOCABULARY = Vocabulary([bytes([byte]) for byte in range(256)] + WORDS + [b"<end>"], [256 + len(WORDS)])
VOCABULARY.encode_prompt = lambda prompt, *_, encode=VOCABULARY.encode_prompt: encode(prompt, False)  # chat is raw text


def logits_after(path):
    """Arbitrary but fixed by the last two tokens. It likes words, then closing a string, and seldom ends."""
    row = np.random.default_rng(zlib.crc32(repr(path[-2:]).encode())).normal(0, 1, len(VOCABULARY))
    row[256:-1] += 7
    row[ord('"')] += 7
    return row.astype(np.float32)


def advance(groups):
    return [{path: logits_after(path) for paths in groups for path in paths}]


class Toys(Models):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.toys, self.loading = {}, threading.Lock()

    def vocabulary(self, name):
        return self.resolve(name) and VOCABULARY

    def model(self, name):
        with self.loading:
            if (name := self.resolve(name)) not in self.toys:
                self.toys[name] = SharedModel(advance, VOCABULARY, 2048, "toy")
            return self.toys[name]

    def is_loaded(self, name):
        return full_name(name) in self.toys


def offered(lessons):
    return (models := Toys(["toy"])), catalogue(lessons, models)


def main():
    common.Models = Toys
    tasks._REPLIES_AT_ONCE = 2  # a toy gains nothing from shared passes, and many threads would fight over the GIL
    sys.exit(cli.main())


def serve(arguments, cwd, log, setup):
    os.chdir(cwd or ".")
    with open(log, "ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv[1:] = arguments
    if setup:
        setup()
    main()


def set_variable(name, value):
    os.environ[name] = value


def slow_down(passes):
    """Each pass takes a while, and adds a line to the file. Twenty outlast the wait for a call's listener."""
    global advance
    limits.NO_LISTENER_SECONDS = 1.2

    def advance(groups, original=advance):
        time.sleep(0.08)
        with passes.open("a") as file:
            print(file=file)
        return original(groups)


def hang_inside_torch(began):
    import torch

    global advance

    def advance(_groups):
        open(began, "w").close()
        while True:
            torch.ones(300, 300) @ torch.ones(300, 300)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a runner in the background ignores it


if __name__ == "__mp_main__":  # in a process that records a course
    common.Models = Toys
elif __name__ == "__main__":
    main()

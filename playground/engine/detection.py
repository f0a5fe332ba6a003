"""Look for a stage's mark in a text, as someone would who had only the text and the stage's settings."""

from playground.formats.detection import Detection
from playground.formats.sampler_registry import SAMPLERS
from playground.formats.sampling import Sampling
from playground.model.vocabulary import Vocabulary


def detection(settings: Sampling, vocabulary: Vocabulary, text: bytes, when_off: bool = False) -> Detection | None:
    """None if no stage that leaves a mark is on. The text is split into tokens afresh, not as it was written."""
    stages = SAMPLERS.values() if when_off else settings.running()
    detect = next((stage.detect for stage in stages if stage.detect), None)
    return detect(vocabulary.encode(text), vocabulary, settings) if detect else None

"""Models that do long work on a leased GPU, and the rest on the Space's CPU."""

from playground.server.zero_gpu import worker  # before anything imports torch

# isort: split
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from gradio.context import LocalContext

from playground.base import limits
from playground.base.tokens import Tokens
from playground.model.batching import Forward, Passes, SharedModel
from playground.model.gpu_lease import GpuLease, current_lease, leased
from playground.model.interface import PrecisionLogits
from playground.model.registry import Models
from playground.server.zero_gpu.call import Call, NoGpuError

_NO_TOKEN = "The request did not come through Hugging Face, so it has no visitor's quota to use."
# A call's time includes starting its worker, so the work ends well before. A slice ends sooner, to be drawn in time.
_WORK_SECONDS, _SLICE_SECONDS = 0.8 * limits.GPU_CALL_SECONDS, 0.7 * limits.GPU_CALL_SECONDS


class _VisitorsLease(GpuLease):
    """No setting says how long a reply will be, so all work starts on the CPU, and the GPU is asked for if it lasts."""

    def __init__(self, may_lease: bool) -> None:
        self.used: set[str] = set()
        self._may_lease, self._refused = may_lease, ""
        self._call: Call | None = None
        self._ask_at: float | None = None  # set when long work first needs the model

    def is_running(self) -> bool:
        if self._call:
            return self._call.seconds < _SLICE_SECONDS
        # If a slice ended while the CPU was having its turn, so would every slice, and none would reach the GPU.
        return self._ask_at is not None and not self._refused and time.monotonic() < self._ask_at + _SLICE_SECONDS

    def report(self) -> dict[str, object]:
        return {"ran": sorted(self.used), "refused": self._refused}

    def advance(self, name: str, paths: Sequence[Tokens], on_cpu: Forward) -> Passes | None:
        """None leaves all that is left of the paths to the CPU."""
        if self._call and self._call.seconds >= _WORK_SECONDS:
            self.close()
        try:
            if not self._call and self.work_is_long and self._may_lease and not self._refused:
                self._ask_at = self._ask_at or time.monotonic() + limits.CPU_FIRST_SECONDS
                if time.monotonic() < self._ask_at:  # just one pass, so that a long prompt can move to the GPU
                    self.used.add("cpu")
                    return on_cpu([paths])
                self._call = _visitors_call()
            passes = self._call.advance(name, paths) if self._call else None
        except NoGpuError as error:
            self._call, self._refused, passes = None, str(error), None
        self.used.add("cpu" if passes is None else "gpu")
        return passes

    def close(self) -> None:
        if self._call:
            self._call.end()
        self._call = None


def _visitors_call() -> Call:
    """Without a token, ZeroGPU would charge the call to the Space's own small limit."""
    request = LocalContext.request.get(None)
    if request is None or not request.headers.get("x-ip-token"):
        raise NoGpuError(_NO_TOKEN)
    return Call()


def _on_a_leased_gpu(name: str, on_cpu: Forward, paths: Sequence[Tokens], is_timed: bool) -> Passes | None:
    """A timing stays on the CPU, since a call could end between the two things that it compares."""
    if not isinstance(lease := current_lease(), _VisitorsLease):
        return None
    if is_timed:
        lease.used.add("cpu")
        return None
    return lease.advance(name, paths, on_cpu)


class ZeroGpuModels(Models):
    leases_gpu = True

    def __init__(self, listed: Sequence[str], dtype: str) -> None:
        super().__init__(listed, "cpu", dtype)
        for name in self.listed or ():
            worker.load(name, dtype)

    @contextmanager
    def gpu_lease(self, may_lease: bool = True) -> Iterator[GpuLease]:
        with closing(_VisitorsLease(may_lease)) as lease, leased(lease):
            yield lease

    def score_precisions(self, name: str, tokens: Tokens, last: int) -> PrecisionLogits:
        if isinstance(lease := current_lease(), _VisitorsLease):
            lease.used.add("cpu")
        return super().score_precisions(name, tokens, last)

    def _load(self, name: str) -> SharedModel:
        model = super()._load(name)
        model.description = f"{Path(name).name} · ZeroGPU · {self.dtype}".removesuffix(" · float32")
        model.offload = partial(_on_a_leased_gpu, name, model.forward)
        return model

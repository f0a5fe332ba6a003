"""A GPU that one request holds for a while, as on ZeroGPU. This default lease has none, and does nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class GpuLease:
    work_is_long = False  # a GPU is leased only for long work

    def is_running(self) -> bool:
        """The GPU is held and has time left for more of the work, or is about to be asked for."""
        return False

    def report(self) -> dict[str, object]:
        """For the page: the devices that the work `ran` on, and why the GPU was `refused`, if it was."""
        return {}


_current: ContextVar[GpuLease] = ContextVar("gpu_lease")


def current_lease() -> GpuLease:
    return _current.get(None) or GpuLease()


@contextmanager
def leased(lease: GpuLease) -> Iterator[None]:
    before = _current.set(lease)
    try:
        yield
    finally:
        _current.reset(before)


@contextmanager
def long_work(is_long: bool = True) -> Iterator[None]:
    lease = current_lease()
    before, lease.work_is_long = lease.work_is_long, lease.work_is_long or is_long
    try:
        yield
    finally:
        lease.work_is_long = before


def slice_is_over(deadline: float) -> bool:
    """Whether a job should pause. It goes on while it holds a GPU, since its next slice would need a new lease."""
    return time.monotonic() >= deadline and not current_lease().is_running()

"""A ZeroGPU Space on this machine: the real `spaces` package, a mock of its scheduler, and a CPU in place of CUDA.

Run as a script, it is the Space's process.
"""

import base64
import json
import mmap
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from urllib.parse import parse_qsl, urlsplit


def token_of(visitor):
    return f"x.{base64.urlsafe_b64encode(json.dumps({'user': visitor}).encode()).decode().rstrip('=')}.x"


@dataclass
class Lent:
    token: str
    asked: int
    began: float
    ended: float | None = None
    failed: bool = False


class Scheduler(ThreadingHTTPServer):
    """It refuses a call with no token, or with one that is `spent`, and counts the rest."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Requests)
        self.calls, self.refused, self.spent, self.workers = [], [], set(), []
        self.started, self.keeps_workers = False, True

    def schedule(self, token=None, durationSeconds=0, **_):
        if token is None or token in self.spent:
            self.refused.append(token)
            return 429, {"left": 0, "wait": 3600}
        self.calls.append(Lent(token, int(durationSeconds), time.monotonic()))
        lent = {"nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": str(len(self.calls) - 1)}
        return 200, {"idle": self.keeps_workers, **lent}

    def allow(self, pid, **_):
        self.workers.append(int(pid))

    def release(self, allowToken, fail):
        call = self.calls[int(allowToken)]
        call.ended, call.failed = time.monotonic(), fail == "true"

    def startup_report(self):
        self.started = True


class Requests(BaseHTTPRequestHandler):
    def do_POST(self):
        address = urlsplit(self.path)
        answer = getattr(self.server, address.path[1:].replace("-", "_"))(**dict(parse_qsl(address.query)))
        status, body = answer or (200, {})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def zero_gpu_space(folder, *arguments):
    import psutil
    from driving import Server

    (folder / "cgroup").write_text("0::/space\n")
    with Scheduler() as scheduler:
        threading.Thread(target=scheduler.serve_forever, daemon=True).start()
        settings = {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
            "ZEROGPU_OFFLOAD_DIR": str(folder / "offloaded"),
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
        }
        with Server(*arguments, command=(sys.executable, __file__), env=settings) as server:
            try:
                yield server, scheduler
            finally:
                for child in psutil.Process(server.process.pid).children():
                    child.kill()
        scheduler.shutdown()


def stub_cuda():
    """Tensors move only in a forked worker. In the Space's own process, CUDA is as `spaces` leaves it."""
    import torch

    def on_the_cpu(make):
        return lambda *given, **options: make(*given, **options | {"device": None})

    def page_aligned(tensor):
        return torch.frombuffer(mmap.mmap(-1, tensor.nbytes), dtype=tensor.dtype)

    def in_the_worker():
        torch.Tensor.cuda, torch.Tensor.pin_memory = lambda tensor, **_: tensor.clone(), page_aligned
        torch.tensor, torch.empty = on_the_cpu(torch.tensor), on_the_cpu(torch.empty)

    torch.version.cuda = torch.version.cuda or "12.8"  # a build for the CPU lacks these, which `spaces` looks up
    torch._C._cuda_init = torch.cuda.synchronize = lambda: None
    torch.cuda._is_in_bad_fork = bool
    os.register_at_fork(after_in_child=in_the_worker)


if __name__ == "__main__":
    stub_cuda()
    from playground import cli
    from playground.base import limits

    # A tiny model's work would never outlast the CPU's turn. So it has none, until a signal swaps the two settings.
    turns = cycle([0, limits.CPU_FIRST_SECONDS])
    signal.signal(signal.SIGUSR1, swap := lambda *_: setattr(limits, "CPU_FIRST_SECONDS", next(turns)))
    swap()
    sys.exit(cli.main())

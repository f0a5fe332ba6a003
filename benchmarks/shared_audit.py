"""A class runs the example audit: `python benchmarks/shared_audit.py [--visitors 30] [--cases N] [server flags]`.

One visitor runs it, and then the class does, each on a new server so that neither finds the other's rows cached. The
visitors send the page's own requests, and press the button over five seconds. They may take twice as long as one.
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import httpx

from playground.base.resources import ASSETS
from playground.model.registry import DEFAULT_MODEL

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from driving import Server

ARRIVAL_SECONDS, BUSY_PAUSE, TARGET = 5, 1, 2


def example_audit(cases: int | None) -> dict:
    examples = json.loads((ASSETS / "examples.json").read_text(encoding="utf-8"))["examples"]
    example = next(one for one in examples if "cases" in one)
    header, *rows = (ASSETS / example["cases"]).read_text(encoding="utf-8").splitlines(keepends=True)
    return {"scenario": example["scenario"], "cases": header + "".join(rows[:cases])}


async def run_class(url: str, audit: dict, visitors: int) -> tuple[float, list[dict]]:
    """The seconds until the last has their result, and each one's panels."""
    async with httpx.AsyncClient(base_url=url, timeout=600, limits=httpx.Limits(keepalive_expiry=2)) as client:
        config = (await client.get("config")).json()
        component = next(part["id"] for part in config["components"] if part["type"] == "html")

        async def finish(event: str, data: dict, delay: float = 0) -> dict:
            body = {"component_id": component, "fn_name": "page_event", "session_hash": "class"}
            await asyncio.sleep(delay)
            while True:
                sent = body | {"data": {"event": event, "data": data}}
                reply = (await client.post("gradio_api/component_server/", json=sent)).raise_for_status().json()
                if reply.get("done") or ("error" not in reply and event == "paint"):
                    return reply["panels"]
                if error := reply.get("error"):
                    if error["kind"] != "busy":
                        sys.exit(f"A visitor got an error: {error['message']}")
                    await asyncio.sleep(BUSY_PAUSE)

        loaded = {"prompt": "Warm up", "model": audit["scenario"].get("model", DEFAULT_MODEL)}
        await finish("paint", {"view": {"scenario": loaded, "tokens": []}, "generate": "step"})
        audit, start = audit | {"keep": "when done"}, time.perf_counter()
        results = await asyncio.gather(
            *(finish("audit", audit | {"job": f"{n}-0"}, ARRIVAL_SECONDS * n / visitors) for n in range(visitors))
        )
        return time.perf_counter() - start, results


def measure(audit: dict, visitors: int, flags: list[str]) -> tuple[float, list[dict]]:
    with Server(*flags) as server:
        seconds, results = asyncio.run(run_class(server.url, audit, visitors))
    print(f"{visitors} × the audit: {seconds:.1f} s", flush=True)
    return seconds, results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30, choices=range(2, 201), metavar="N")
    parser.add_argument("--cases", type=int, metavar="N", help="only the first N of the example's cases")
    options, flags = parser.parse_known_args()
    audit = example_audit(options.cases)
    alone, [expected] = measure(audit, 1, flags)
    together, results = measure(audit, options.visitors, flags)
    alike = sum(result == expected for result in results)
    print(f"Ratio {together / alone:.2f} (at most {TARGET}); {alike} of {len(results)} got the lone visitor's result.")
    sys.exit(together > TARGET * alone or alike < len(results))

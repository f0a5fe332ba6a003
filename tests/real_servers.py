"""llama.cpp's server and Ollama, on loopback, serving a GGUF file."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

TEMPLATE = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


def program(variable, name):
    """In the folder that the variable names, if it is there."""
    path = Path(os.environ.get(variable, "")).absolute() / "bin" / name
    return path if variable in os.environ and path.exists() else None


@contextmanager
def serving(command, ready, **env):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = os.environ | env | {"LLAMA_ARG_PORT": str(port), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300) as client,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get(ready).status_code == 200:
                        break
                time.sleep(0.2)
            yield client, env
        finally:
            process.terminate()


@contextmanager
def llama_cpp_serving(file, *flags):
    with serving([program("LLAMA_CPP", "llama-server"), "-m", file, "--alias", "m", *flags], "/health") as (client, _):
        yield client


@contextmanager
def ollama_serving(file, *parameters):
    """Its model is called m."""
    ollama, folder = program("OLLAMA", "ollama"), file.parent
    lines = [f"FROM {file}", *(f"PARAMETER {one}" for one in parameters), f'TEMPLATE """{TEMPLATE}"""']
    (folder / "Modelfile").write_text("\n".join(lines))
    with serving([ollama, "serve"], "/", HOME=str(folder), OLLAMA_NO_CLOUD="1") as (client, env):
        subprocess.run([ollama, "create", "m", "-f", folder / "Modelfile"], env=env, capture_output=True, check=True)
        yield client

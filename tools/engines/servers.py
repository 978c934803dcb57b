"""Real servers on the loopback address, for as long as a comparison takes."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# A proxy of the environment's must not get these requests.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    port: int

    def ask(self, path: str, body: Json | None = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        with OPENER.open(f"http://127.0.0.1:{self.port}{path}", data, timeout=120) as reply:
            answer: Json = json.load(reply)
        return answer


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[str], environment: dict[str, str], server: Server, health: str, log: Path) -> Iterator[None]:
    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
        try:
            while True:
                try:
                    server.ask(health)
                    break
                except OSError:
                    if process.poll() is not None:
                        raise RuntimeError(f"{command[0]} has ended:\n{log.read_text()}") from None
                    time.sleep(0.2)
            yield
        finally:
            process.terminate()


@contextmanager
def llama_cpp(program: str, model: Path) -> Iterator[Server]:
    server = Server(free_port())
    address = ["--host", "127.0.0.1", "--port", str(server.port)]
    command = [program, "--model", str(model), *address, "--threads", "1", "--offline", "--no-jinja"]
    with running(command, dict(os.environ), server, "/health", model.with_suffix(".log")):
        yield server


@contextmanager
def ollama(program: str, model: Path) -> Iterator[Server]:
    """Its name for the model is `tiny`."""
    server, folder = Server(free_port()), model.parent
    own = {"OLLAMA_HOST": f"127.0.0.1:{server.port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    environment = {**os.environ, **own}
    with running([program, "serve"], environment, server, "/api/version", model.with_suffix(".log")):
        (folder / "Modelfile").write_text(f"FROM {model}\n")
        subprocess.run([program, "create", "tiny"], cwd=folder, env=environment, check=True, capture_output=True)
        yield server

"""`kerascap serve` under several clients at once, beside `kerascap caption` on the same photos.

The two take turns, and neither's start is timed. Linux only: it reads /proc.
"""

import base64
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from kerascap.data import find_images

KERASCAP = (sys.executable, "-m", "kerascap_cli")


def caption(folder: Path, model: str) -> tuple[list[str], float]:
    """The captions, in the order of the photos' names, and photos a second after the first."""
    command = [*KERASCAP, "caption", str(folder), "--model", model, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        lines = [(time.perf_counter(), json.loads(line)) for line in process.stdout or ()]
    if process.returncode:
        raise click.ClickException("`caption` failed.")
    rows = sorted((row["image"], row["caption"]) for _, row in lines)
    return [text for _, text in rows], (len(lines) - 1) / (lines[-1][0] - lines[0][0])


def ask(url: str, photo: Path) -> str:
    image = {"url": f"data:image/jpeg;base64,{base64.b64encode(photo.read_bytes()).decode()}"}
    message = {"role": "user", "content": [{"type": "image_url", "image_url": image}]}
    body = json.dumps({"messages": [message]}).encode()
    direct = urllib.request.OpenerDirector()  # no proxy, and no certificates to load
    direct.add_handler(urllib.request.HTTPHandler())
    with direct.open(f"{url}/v1/chat/completions", body) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def megabytes(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10


@click.command(help=__doc__)
@click.argument("photos")
@click.option("--model", default="general-small", show_default=True)
@click.option("--requests", type=click.IntRange(2), default=200, show_default=True)
@click.option("--clients", default=8, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(photos: str, model: str, requests: int, clients: int, rounds: int) -> None:
    if len(files := find_images([photos])[:requests]) < requests:
        raise click.UsageError(f"{photos} has only {len(files)} photos. Lower --requests.")
    command = [*KERASCAP, "serve", "--model", model, "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        ThreadPoolExecutor(clients) as pool,
    ):
        try:
            for number, file in enumerate(files):
                Path(folder, f"{number:06}{file.suffix}").symlink_to(file.resolve())
            for line in server.stderr or ():
                if ready := re.match(r"Serving .* at (\S+)", line):
                    break
                click.echo(line, err=True, nl=False)
            else:
                raise click.ClickException("`serve` failed.")
            click.echo(f"The server starts with {megabytes(server.pid)} MB.")
            ratios, wrong = [], 0
            for _ in range(rounds):
                expected, folder_rate = caption(Path(folder), model)
                started = time.perf_counter()
                answers = list(pool.map(ask, [ready[1]] * requests, files))
                rate = requests / (time.perf_counter() - started)
                right = sum(a == b for a, b in zip(answers, expected, strict=True))
                wrong += requests - right
                ratios.append(rate / folder_rate)
                click.echo(
                    f"{right} of {requests} answers are their photo's caption ({len(set(answers))} "
                    f"distinct). Photos a second: serve {rate:.2f}, caption {folder_rate:.2f}, "
                    f"ratio {ratios[-1]:.2f}. The server has {megabytes(server.pid)} MB."
                )
            click.echo(f"Median ratio: {statistics.median(ratios):.2f}")
        finally:
            server.terminate()
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()

"""`python -m benchmarks`"""

from pathlib import Path
from typing import Any

import click

from kerascap._support.startup import start_tensorflow

PARTS = ("steps", "fast-paths", "reward", "extraction", "scale")


def _show(results: dict[str, Any]) -> None:
    def figure(value: Any) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{name} {figure(part)}" for name, part in value.items())
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    for name, value in results.items():
        click.echo(f"  {name:42} {figure(value)}")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--data", help="A real data set, in place of made-up captions. Needs --features.")
@click.option("--features", help="Its features, as an .npz.")
@click.option("--photos", type=Path, help="A folder of full-size JPEGs, for `extraction`.")
@click.option("--rounds", default=7, show_default=True, help="Turns that each contender takes.")
@click.option("--warm-steps", default=150, show_default=True, help="XE steps before any timing.")
@click.option("--bfloat16", is_flag=True, help="Train in it, if the processor has it.")
@click.option("--full", is_flag=True, help="Run `scale` with a full-sized decoder: 25 minutes.")
def main(parts: tuple[str, ...], rounds: int, **options: Any) -> None:
    """Measure all PARTS, or those named. It needs the `test` extra, and a quiet machine."""
    if bool(options["data"]) != bool(options["features"]):
        raise click.UsageError("--data and --features go together.")
    start_tensorflow()
    from benchmarks import extraction, fast_paths, reward, scale, steps
    from benchmarks.workload import Workload
    from kerascap.layers.precision import precision

    work = Workload.load(options["data"], options["features"], options["warm_steps"])
    runs = {
        "steps": lambda: steps.run(work, rounds),
        "fast-paths": lambda: fast_paths.run(work, rounds),
        "reward": lambda: reward.run(work, rounds),
        "extraction": lambda: extraction.run(images=options["photos"]),
        "scale": lambda: scale.run(options["full"]),
    }
    for part in parts or PARTS:
        click.echo(part)
        with precision("bfloat16" if options["bfloat16"] else "float32"):
            _show(runs[part]())


if __name__ == "__main__":
    main()

"""Every example script runs as a user would run it, and says where it put its results."""

import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr
from distributed import LocalCluster

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {"out_of_core": ["--gigabytes", "0.05"]}


def run_example(name: str, output: Path, *arguments: str) -> str:
    script = EXAMPLES / f"{name}.py"
    command = [sys.executable, script, "--output", output, *SMALL.get(name, []), *arguments]
    done = subprocess.run(command, cwd=output.parent, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_example_writes_and_names_its_results(name, tmp_path):
    output = tmp_path / "results"
    printed = run_example(name, output)
    written = list(output.iterdir())
    assert written
    assert [path.name for path in written if path.name not in printed] == []
    assert list(tmp_path.iterdir()) == [output]


def test_out_of_core_example_runs_on_a_given_cluster(tmp_path):
    with LocalCluster(
        n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as cluster:
        run_example("out_of_core", tmp_path / "results", cluster.scheduler_address)
        assert any("smooth" in name for name in cluster.scheduler.task_prefixes)
    raw, smooth = (
        xr.open_zarr(tmp_path / "results" / name, consolidated=False).temperature
        for name in ("raw.zarr", "smooth.zarr")
    )
    assert smooth.chunks == raw.chunks
    assert 0.9 < (raw - smooth).std().compute() < 1  # The noise, of variance 1, is what went.

"""What Prefect, DVC, MLflow and the store add to the train flow: its wall time, less its steps' own.

It runs the workspace's settings from nothing in a scratch workspace, and then again, all cached. Prefect's server is
started before the clock. Registering the two models counts as overhead.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deadpan.pipeline.prefect_server import prefect_server
from deadpan.pipeline.receipts import Receipts
from deadpan.pipeline.tracking_store import embedded_store
from deadpan.pipeline.workspace import Workspace, create


def timed_run(root: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "deadpan", "run"], cwd=root, check=True, stdout=sys.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--cached-only", action="store_true", help="time only a cached run, in the workspace itself")
    parser.add_argument("--json", action="store_true")
    options, result = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        root = options.workspace if options.cached_only else Path(scratch)
        if not options.cached_only:
            create(root, "quick")
            shutil.copy(options.workspace / "params.yaml", root)
            shutil.copytree(options.workspace / "data/own", root / "data/own", dirs_exist_ok=True)
        workspace, started = Workspace.open(root), time.perf_counter()
        with prefect_server(workspace) as wait:
            embedded_store(workspace.root)
            wait()
            result["server_start_seconds"] = time.perf_counter() - started
            if not options.cached_only:
                total = timed_run(root)
                work = sum(step["result"]["seconds"] for step in Receipts(root).read()["steps"].values())
                result |= {"work_seconds": work, "overhead_seconds": total - work, "overhead_share": total / work - 1}
            result["cached_seconds"] = timed_run(root)
    print(json.dumps(result, indent=None if options.json else 2))


if __name__ == "__main__":
    main()

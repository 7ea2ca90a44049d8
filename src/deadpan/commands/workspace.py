"""`init`, `run`, `data`, `step` and `ui`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from deadpan.pipeline.workspace import Workspace, create


def init(options: Namespace) -> None:
    written, kept = create(options.directory, options.profile, options.refresh)
    print(f"Wrote {len(written)} files in {options.directory}.")
    if kept:
        print(f"Kept your {', '.join(kept)}.")
    print(f"Next: cd {options.directory} && deadpan run")


def run(options: Namespace) -> None:
    from deadpan.pipeline.launch import launch

    launch(Workspace.open(Path.cwd()), options.flow, options.refresh)


def step(options: Namespace) -> None:
    from deadpan.pipeline.running import run_stage

    run_stage(Workspace.open(Path.cwd()), options.name, options.refresh)


def ui(options: Namespace) -> None:
    from deadpan.pipeline.tracking_store import serve_ui

    serve_ui(Workspace.open(Path.cwd()).root, options.port)

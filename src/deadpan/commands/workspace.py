"""`init`, `run`, `data`, `step`, `ui` and `report`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.pipeline.workspace import Workspace, create


def init(options: Namespace) -> None:
    written, kept = create(options.directory, options.profile, options.refresh)
    print(f"Wrote {len(written)} files in {options.directory}.")
    if kept:
        print(f"Kept your {', '.join(kept)}.")
    print(f"Next: cd {options.directory} && deadpan run")


def run(options: Namespace) -> None:
    from deadpan.pipeline.launch import launch

    if options.flow == "retrain" and options.refresh:
        raise DeadpanError("`retrain` takes no --refresh. Use `deadpan run --refresh STEP`.")
    launch(Workspace.open(Path.cwd()), options.flow, **({"refresh": options.refresh} if options.refresh else {}))


def step(options: Namespace) -> None:
    from deadpan.pipeline.running import run_stage

    run_stage(Workspace.open(Path.cwd()), options.name, options.refresh)


def ui(options: Namespace) -> None:
    from deadpan.pipeline.tracking_store import ui_command

    os.execv(sys.executable, ui_command(Workspace.open(Path.cwd()).root, options.port))


def report(options: Namespace) -> None:
    from deadpan.report.page import write_report

    workspace = Workspace.open(Path.cwd())
    print(f"Wrote {write_report(workspace.root, workspace.params)}")

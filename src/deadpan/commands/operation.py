"""`up`, `status`, `promote`, `rollback` and `prune`."""

import json
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from deadpan.data.own import taken_files
from deadpan.display import printable
from deadpan.errors import DeadpanError
from deadpan.opening import find_model
from deadpan.operation.registry import LAST_FILE, Registry
from deadpan.pipeline.versioning import check_pulled, record_in_dvc
from deadpan.pipeline.workspace import Busy, Workspace

_DRIFT = ((0.25, "large"), (0.1, "moderate"), (0, "small"))


def up(options: Namespace) -> None:
    from deadpan.operation.up import up

    up(Workspace.open(Path.cwd()), options.prefect_port, options.mlflow_port)


def promote(options: Namespace) -> None:
    from deadpan.operation.promotion import consider
    from deadpan.pipeline.running import open_run

    workspace, folder = Workspace.open(Path.cwd()), find_model(options.model)
    with open_run(workspace, "promote", frozenset()) as run:
        check_pulled(workspace)
        consider(run, folder, again=True)
        record_in_dvc(workspace, [])
    print(*run.remarks)


def rollback(options: Namespace) -> None:
    current, previous = Registry(Path.cwd()).roll_back(options.kind)
    print(f"The {options.kind}'s champion is version {previous.version} again, in place of {current.version}.")
    if later := [path.name for path in taken_files(Path("data/own")) if path.name > previous.tags.get(LAST_FILE, "")]:
        print(printable(f"Retraining still uses {', '.join(later)}. Delete any that is at fault from data/own/inbox."))
    if Path("params.yaml").exists():
        workspace = Workspace.open(Path.cwd())
        with suppress(Busy), workspace.locked():  # a run in progress records the champions when it ends
            check_pulled(workspace)
            record_in_dvc(workspace, [])


def prune(options: Namespace) -> None:
    from deadpan.operation.pruning import prune

    if not options.days >= 0:
        raise DeadpanError("--days takes a number from 0 up.")
    workspace = Workspace.open(Path.cwd())
    with workspace.locked():
        for title, size in prune(workspace, options.days, options.dry_run):
            print(f"{'Would free' if options.dry_run else 'Freed'} {size / 1e6:,.0f} MB: {title}")


def status(options: Namespace) -> None:
    from deadpan.operation.status import DRIFT_DAYS, status

    found = status(Workspace.open(Path.cwd()))
    if options.json:
        return print(json.dumps(found))
    lines = [line for kind, model in found["models"].items() for line in _model_lines(kind, model, DRIFT_DAYS)]
    success, last = found["last_success"], found["last_run"]
    lines.append("Last successful run: " + (f"{success['flow']}, {success['at']}" if success else "none"))
    if last != success:
        lines.append(f"Latest run: {last['flow']}, {last['at']}, {last['status'].lower()}")
    lines.append("Inbox: " + "; ".join(f"{key}: {', '.join(names) or 'none'}" for key, names in found["inbox"].items()))
    print("\n".join(map(printable, lines)))


def _model_lines(kind: str, model: Mapping[str, Any], days: int) -> list[str]:
    champion, latest, drift = model["champion"], model["latest"], model["drift"]
    lines = [f"{kind}: no champion"]
    if champion:
        changed = ", with uncommitted changes" if champion["uncommitted_changes"] == "true" else ""
        inbox = f"; the inbox up to {champion['last_inbox_file']}" if champion["last_inbox_file"] else ""
        size = "not measured" if drift["index"] is None else next(word for at, word in _DRIFT if drift["index"] >= at)
        index = "" if drift["index"] is None else f" (stability index {drift['index']:.2f} against dev)"
        lines = [
            f"{kind}: the champion is version {champion['version']}, {champion['model']}, of {champion['registered']}",
            f"  why       {champion['reason']}",
            f"  data      {champion['data']}: {champion['datasets']}{inbox}",
            f"  settings  {champion['settings']}, in the MLflow run {champion['run']}",
            f"  commit    {champion['commit']}{changed}",
            f"  drift     {size}{index}, from {drift['scores']:,} scores in {days} days",
        ]
    if latest and latest != champion:
        lines.append(f"  latest    version {latest['version']}, {latest['decision']}. {latest['reason']}")
    return lines

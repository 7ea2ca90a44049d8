"""What `deadpan status` shows."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from deadpan.config.operation import INBOX
from deadpan.drift import Tally, recorded, stability_index
from deadpan.evaluation.held_out import held_out
from deadpan.kinds import open_folder
from deadpan.operation import inbox
from deadpan.operation.registry import DECISION, REASON, Registry, Version
from deadpan.pipeline.steps import PREPARED
from deadpan.pipeline.tracking_store import EXPERIMENT, tracking_errors
from deadpan.pipeline.workspace import Workspace
from deadpan.records import read_json, replace_json

DRIFT_DAYS, _FEWEST_SCORES = 30, 100
_DEV_ROWS = {"detector": 1000, "reasoner": 150}  # in all: enough for ten bins


def status(workspace: Workspace) -> dict[str, Any]:
    registry, root = Registry(workspace.root), workspace.root
    models = {}
    for kind in _DEV_ROWS:
        champion, latest = registry.champion(kind), next(iter(registry.versions(kind)), None)
        models[kind] = {
            "champion": champion and _describe(champion),
            "latest": latest and _describe(latest),
            "drift": champion and _drift(workspace, registry, champion),
        }
    aside = [path.name for path in sorted((root / inbox.REJECTED).glob("*")) if not path.name.endswith(inbox.REASON)]
    return {
        "models": models,
        "last_success": _last_run(registry, " AND attributes.status = 'FINISHED'"),
        "last_run": _last_run(registry, ""),
        "inbox": {"waiting": [path.name for path in inbox.waiting_files(root)], "rejected": aside},
    }


def _describe(version: Version) -> dict[str, Any]:
    tags = version.tags
    return {
        "version": int(version.version),
        "registered": _moment(version.creation_timestamp),
        "run": version.run_id,
        "decision": tags.get(DECISION, "undecided"),
        "reason": tags.get(REASON, ""),
        "commit": tags.get("mlflow.source.git.commit"),
        **{
            key: tags.get(f"deadpan.{key}")
            for key in ("model", "datasets", "last_inbox_file", "data", "settings", "uncommitted_changes")
        },
    }


@tracking_errors()
def _last_run(registry: Registry, condition: str) -> dict[str, Any] | None:
    experiment = registry.client.get_experiment_by_name(EXPERIMENT)
    runs = experiment and registry.client.search_runs(
        [experiment.experiment_id], f"tags.`deadpan.flow` != ''{condition}", max_results=1
    )
    if not runs:
        return None
    info = runs[0].info
    return {
        "flow": info.run_name,
        "status": info.status,
        "at": _moment(info.end_time or info.start_time),
        "run": info.run_id,
    }


def _drift(workspace: Workspace, registry: Registry, champion: Version) -> dict[str, Any]:
    """Against the dev rows of the user's own datasets, or else of those that the model was trained on."""
    name, prepared = champion.tags.get("deadpan.model", ""), workspace.root / PREPARED
    used = recorded(workspace.root, name, DRIFT_DAYS)
    trained = champion.tags.get("deadpan.datasets", "").split(", ")
    own = [each for each in trained if each in (INBOX, *workspace.params.data.files)]
    stored: Path = workspace.state / f"scores/{name}.dev.json"
    if sum(used) >= _FEWEST_SCORES and not stored.exists():
        datasets = held_out(prepared, "dev", _DEV_ROWS[champion.name] // len(own or trained), own or trained)
        if rows := [row for part, _ in datasets.values() for row in part]:
            tally, model = Tally(), open_folder(registry.folder(champion))
            for answer in model.predict([row.text for row in rows], [row.context for row in rows]):
                tally.add(name, answer.probability)
            replace_json(stored, tally.of(name))
    if sum(used) < _FEWEST_SCORES or not stored.exists():
        return {"scores": sum(used), "index": None}
    dev = read_json(stored)
    return {"scores": sum(used), "index": stability_index(dev, used), "in_use": used, "on_dev": dev}


def _moment(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).strftime("%Y-%m-%d %H:%M UTC")

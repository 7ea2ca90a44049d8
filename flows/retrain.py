"""Learn from new labelled files, unattended."""

from prefect import flow

from deadpan.operation.inbox import open_inbox
from deadpan.pipeline.flow_run import flow_run
from flows.train import data_steps, detector_steps, reasoner_steps
from tasks.steps import promote

BUILD = {"detector": (detector_steps, ["detector"]), "reasoner": (reasoner_steps, ["grm", "policy"])}


@flow
def retrain(force: bool = False) -> None:
    """Take the files in data/inbox, retrain, and promote what is better. With nothing new, and no `force`, stop."""
    with open_inbox(force) as inbox:
        if not inbox.due:
            return
        models = inbox.workspace.params.retrain.models
        with flow_run("retrain", models=[part for name in models for part in BUILD[name][1]], pushes=True):
            while inbox.due:
                if inbox.prepare(data_steps):
                    for name in models:
                        BUILD[name][0]()
                    inbox.settle({f"{name}, {key}": harm for name in models for key, harm in promote(name).items()})

"""The `deadpan` command. Each subcommand imports what it needs when it starts, so that none pays for another."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError

if TYPE_CHECKING:
    from deadpan.pipeline.workspace import Workspace
    from deadpan.prediction import Prediction


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.action(options)
    except DeadpanError as error:
        print(f"deadpan: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("deadpan: interrupted. The same command resumes from the last checkpoint.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deadpan", description="Train, evaluate and use explainable sarcasm detection."
    )
    parser.add_argument("--version", action="version", version=version("deadpan"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="make a workspace; never overwrites your edits")
    init.add_argument("directory", type=Path, metavar="DIR")
    init.add_argument("--profile", choices=["quick", "cpu", "gpu", "paper"], default="quick")
    init.add_argument("--refresh", action="store_true", help="rewrite flows/, tasks/ and dvc.yaml, as after an upgrade")
    init.set_defaults(action=_init)

    run = commands.add_parser("run", help="run a flow in this workspace")
    run.add_argument("flow", nargs="?", choices=["train"], default="train")
    run.add_argument(
        "--refresh", action="append", default=[], metavar="STEP", help="run this step even if it is cached"
    )
    run.set_defaults(action=_run)

    data = commands.add_parser("data", help="fetch, prepare and audit the workspace's datasets")
    data.set_defaults(action=_run, flow="data", refresh=[])

    step = commands.add_parser("step", help="run one step, as its DVC stage does")
    step.add_argument("name", metavar="STEP")
    step.add_argument("--refresh", action="store_true", help="run it even if it is cached")
    step.set_defaults(action=_step)

    predict = commands.add_parser("predict", help="say whether texts are sarcastic, and why")
    predict.add_argument("texts", nargs="*", metavar="TEXT", help="by default, each line of standard input")
    predict.add_argument("--context", action="append", default=[], metavar="TURN", help="an earlier turn, oldest first")
    predict.add_argument("--model", metavar="M", help="a model folder")
    predict.add_argument("--threshold", type=float, metavar="T", help="flag texts whose probability is above T")
    predict.add_argument("--json", action="store_true", help="print one JSON object a line")
    predict.set_defaults(action=_predict)

    ui = commands.add_parser("ui", help="serve this workspace's MLflow UI on loopback")
    ui.add_argument("--port", type=int, default=5000)
    ui.set_defaults(action=_ui)
    return parser


def _workspace() -> Workspace:
    from deadpan.pipeline.workspace import Workspace

    return Workspace.open(Path.cwd())


def _init(options: argparse.Namespace) -> None:
    from deadpan.pipeline.workspace import create

    try:
        written, kept = create(options.directory, options.profile, options.refresh)
    except OSError as error:
        raise DeadpanError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    print(f"Wrote {len(written)} files in {options.directory}.")
    if kept:
        print(f"Kept your {', '.join(kept)}.")
    print(f"Next: cd {options.directory} && deadpan run")


def _run(options: argparse.Namespace) -> None:
    from deadpan.pipeline.launch import launch

    launch(_workspace(), options.flow, options.refresh)


def _step(options: argparse.Namespace) -> None:
    from deadpan.pipeline.running import run_stage

    run_stage(_workspace(), options.name, options.refresh)


def _ui(options: argparse.Namespace) -> None:
    from deadpan.pipeline.tracking_store import serve_ui

    serve_ui(_workspace().root, options.port)


def _predict(options: argparse.Namespace) -> None:
    from deadpan.opening import open_model

    if not options.texts and sys.stdin.isatty():
        raise DeadpanError('Give a text, as in `deadpan predict "What a treat."`, or pipe in one text a line.')
    model = open_model(options.model)
    if model.manifest.demonstration:
        print("This model is a demonstration: it was trained on no real text.", file=sys.stderr)
    texts = options.texts or _lines_of_stdin()
    predictions = model.predict(texts, [options.context] * len(texts), options.threshold)
    for text, prediction in zip(texts, predictions, strict=True):
        print(json.dumps(prediction.to_dict()) if options.json else _describe(text, prediction))


def _lines_of_stdin() -> list[str]:
    try:
        return [line.decode("utf-8-sig") for line in sys.stdin.buffer.read().splitlines()]
    except UnicodeDecodeError:
        raise DeadpanError("Standard input is not UTF-8 text. Save it as UTF-8, or convert it with iconv.") from None


def _describe(text: str, prediction: Prediction) -> str:
    verdict = {
        "empty": "no verdict: the text is blank",
        "too_long": "no verdict: the text is longer than this model reads",
        "unparsed": "no verdict: the model's reply was malformed",
    }.get(prediction.status)
    if verdict is None:
        verdict = (
            f"{'sarcastic' if prediction.sarcastic else 'not sarcastic'} (probability {prediction.probability:.2f})"
        )
    lines = [text, f"  {verdict}", *(f"  {name}: {why}" for name, why in (prediction.reasoning or {}).items())]
    # A text must not be able to move the cursor or recolour the terminal.
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)

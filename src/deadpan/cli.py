"""The `deadpan` command's arguments. Each subcommand's module is imported only when it runs."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal without UTF-8 still gets its results
    module, function = options.action.split(":")
    try:
        getattr(import_module(f"deadpan.commands.{module}"), function)(options)
    except DeadpanError as error:
        print(f"deadpan: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if not error.strerror:
            raise
        place = f" ({error.filename})" if error.filename else ""
        print(f"deadpan: {error.strerror}{place}. Put that right and run again.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("deadpan: interrupted.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deadpan", description="Train, evaluate and use explainable sarcasm detection."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: str, purpose: str, **defaults: Any) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose)
        added.set_defaults(action=action, **defaults)
        return added

    init = command("init", "workspace:init", "make a workspace; never overwrites your edits")
    init.add_argument("directory", type=Path, metavar="DIR")
    init.add_argument("--profile", choices=["quick", "cpu", "gpu", "paper"], default="quick")
    init.add_argument(
        "--refresh", action="store_true", help="rewrite flows/, tasks/ and the stages, as after an upgrade"
    )

    run = command("run", "workspace:run", "run a flow in this workspace")
    run.add_argument(
        "flow",
        nargs="?",
        choices=["train", "detector", "synthesize", "experiments", "ablation", "retrain"],
        default="train",
    )
    run.add_argument(
        "--refresh", action="append", default=[], metavar="STEP", help="run this step even if it is cached"
    )
    command("data", "workspace:run", "fetch, prepare and audit the workspace's datasets", flow="data", refresh=[])

    step = command("step", "workspace:step", "run one step, as its DVC stage does")
    step.add_argument("name", metavar="STEP")
    step.add_argument("--refresh", action="store_true", help="run it even if it is cached")
    command("ui", "workspace:ui", "serve this workspace's MLflow UI").add_argument("--port", type=int, default=5000)
    command("report", "workspace:report", "write reports/index.html from the results so far")

    up = command("up", "operation:up", "start Prefect, the deployments with their schedule, and the MLflow UI")
    up.add_argument("--prefect-port", type=int, default=4200, metavar="N")
    up.add_argument("--mlflow-port", type=int, default=5000, metavar="N")
    status = command("status", "operation:status", "show the champions, their lineage and drift, and the last runs")
    status.add_argument("--json", action="store_true")
    promote = command("promote", "operation:promote", "register a model, and make it the champion if it is better")
    rollback = command("rollback", "operation:rollback", "restore the previous champion")
    rollback.add_argument("kind", nargs="?", choices=["detector", "reasoner"], default="detector")
    prune = command("prune", "operation:prune", "delete old checkpoints, cached results and rejected models")
    prune.add_argument("--days", type=float, default=30, metavar="N", help="keep what was used in the last N (30)")
    prune.add_argument("--dry-run", action="store_true", help="only show what would go")

    command(
        "estimate", "synthesis:estimate", "show the calls, tokens and cost that synthesis still needs; calls nobody"
    )
    review = commands.add_parser("review", help="have people check synthesized data in a spreadsheet")
    ways = review.add_subparsers(required=True, metavar="export|import")
    export, back = ways.add_parser("export", help="write a sheet"), ways.add_parser("import", help="store its answers")
    export.add_argument("file", type=Path, nargs="?", default=Path("review.xlsx"), metavar="FILE", help=".xlsx or .csv")
    export.add_argument(
        "--kind",
        choices=["all", "pairs", "counterfactuals", "ratings"],
        default="all",
        help="`ratings` is the blind sheet for Table 4",
    )
    export.add_argument("--rows", type=int, default=500, metavar="N", help="the most items to review")
    export.set_defaults(action="synthesis:export")
    back.add_argument("file", type=Path, metavar="FILE")
    back.add_argument("--reviewer", metavar="NAME", help="needed for ratings")
    back.set_defaults(action="synthesis:import_")

    predict = command("predict", "predicting:predict", "say whether texts are sarcastic, and why")
    predict.add_argument("texts", nargs="*", metavar="TEXT", help="by default, each line of standard input")
    predict.add_argument("--context", action="append", default=[], metavar="TURN", help="an earlier turn, oldest first")
    predict.add_argument(
        "--input", type=Path, metavar="FILE", help="a .csv, .tsv, .xlsx, .jsonl, .parquet or .txt file"
    )
    predict.add_argument("--output", type=Path, metavar="FILE", help="by default NAME.scored.EXT, beside the input")
    predict.add_argument("--explain", action="store_true", help="add the reasoner's reasoning for flagged texts (slow)")
    predict.add_argument("--reasoner", type=Path, metavar="DIR", help="the reasoner for --explain")

    train = command("train", "labels:train", "adapt the detector to a labelled file")
    train.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder for the model")
    evaluate = command("evaluate", "labels:evaluate", "measure a model on a labelled file")

    serve = command("serve", "predicting:serve", "serve predictions over HTTP")
    serve.add_argument("--host", default="127.0.0.1", help="any address but loopback needs DEADPAN_API_KEY")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--vllm", action="store_true", help="run a reasoner in a vLLM server, which is started for it")

    for each in (train, evaluate):
        each.add_argument("file", type=Path, metavar="FILE")
        each.add_argument("--label-column", metavar="C", help="holds 1/0, yes/no, true/false or sarcastic/not")
    for each in (predict, train, evaluate):
        each.add_argument("--text-column", metavar="C")
        each.add_argument("--context-column", metavar="C", help="holds an earlier turn, or a JSON list of them")
    for each in (predict, evaluate):
        each.add_argument("--threshold", type=float, metavar="T", help="flag texts whose probability is above T")
        each.add_argument("--json", action="store_true", help="print one JSON object a line")
    for each in (predict, train, evaluate, serve, promote):
        each.add_argument("--model", metavar="M", help="a folder, or a name such as models:/detector@champion")
    return parser

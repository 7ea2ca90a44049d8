"""What a flow prints when it ends: results, warnings, where things are, and what to try next."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deadpan.display import interval, percent, print_table
from deadpan.pipeline.running import Run
from deadpan.pipeline.synthesis_summary import print_synthesis
from deadpan.records import DIMENSIONS, read_json
from deadpan.report.page import tables
from deadpan.report.sarcasm_r1 import table_1


def print_summary(run: Run) -> None:
    root, jobs = run.workspace.root, {job.step.name: job for job in run.finished}
    done = set(jobs)
    if done <= {"fetch", "prepare"}:
        _print_data(read_json(root / "reports/data_audit.json"))
    if run.workspace.params.synthesis.enabled:
        print_synthesis(root / "reports/synthesis", done)
    if "evaluate_detector" in done:
        _print_detector(read_json(root / "reports/metrics/detector.json"))
    if "k_scaling" in done:
        _print_reward_models(root)
    if "policy_grpo" in done:
        _print_stages(read_json(root / "reports/policy_stages.json"))
    if {"evaluate_reasoner", "evaluate_reasoner_start"} <= done:
        _print_reasoner(root)
    if studied := done & {"gather_experiments", "gather_ablation"}:
        for table in tables(root):
            if (
                table.name in ("r1_table_2", "redsd_table_8")
                if "gather_experiments" in studied
                else table.name == "r1_table_3"
            ):
                print_table(table.title, table.header, table.rows)
        print("\nAll tables and figures are in reports/index.html, and as Markdown and LaTeX in reports/tables.")
    for note in dict.fromkeys(note for job in jobs.values() if not job.step.tags for note in job.entry.result().notes):
        print(f"\nNote: {note}")
    for remark in run.remarks:
        print(f"\n{remark}")
    cached = sum(job.stored for job in jobs.values())
    print(f"\n{len(done) - cached} steps ran and {cached} were cached.")
    print("Splits are in data/prepared, rejected rows in data/quarantine, and figures in reports.")
    if done & {"detector", "policy_grpo"}:
        tracking = "the server at MLFLOW_TRACKING_URI" if os.environ.get("MLFLOW_TRACKING_URI") else "deadpan ui"
        print("Models are in models. Next:")
        explain = " --explain" if "policy_grpo" in done else ""
        print(f'  deadpan predict{explain} "Oh good, the printer is jammed again."')
        print("  deadpan predict --input your-export.csv")
        print(f"  {tracking}   (curves, samples and comparisons in MLflow)")
        print("  edit params.yaml, then deadpan run   (only what depends on the change runs)")


def _print_data(audits: Mapping[str, Any]) -> None:
    table = table_1(audits, {})
    print_table(table.title, table.header, table.rows)
    probes = list(audits["starter"]["before"])
    print_table(
        "Accuracy of shortcuts in %, as distributed -> as prepared (on test; spacing on the training side)",
        ["dataset", *probes],
        (
            [name, *(f"{100 * at['before'][probe]:.1f} -> {100 * at['after'][probe]:.1f}" for probe in probes)]
            for name, at in audits.items()
        ),
    )
    print("\nRows removed")
    for name, at in audits.items():
        print(f"{name}: {', '.join(f'{count:,} {reason}' for reason, count in at['removed'].items()) or 'none'}")
    print("\nCredit and terms")
    for name, at in audits.items():
        print(f"{name}: {at['credit']} {at['terms']}")


def _print_detector(results: Mapping[str, Any]) -> None:
    def beside(at: Mapping[str, Any], key: str, baseline: str) -> str:
        return f"{percent(at[key])} / {percent(at[f'{key}_{baseline}'])}" if key in at else "-"

    print_table(
        "Detector, in % (95% interval). Starter is invented text, not a benchmark",
        ["dataset", "n", "macro-F1", "majority", "calibration error", "span F1 / whole turn", "device F1 / commonest"],
        (
            [
                name + ("" if at["trained_on"] else " (unseen)"),
                _size(at),
                interval(at["macro_f1"]),
                percent(at["majority"]["macro_f1"]),
                percent(at["calibration_error"]),
                beside(at, "span_f1", "whole_turn"),
                beside(at, "device_f1", "commonest"),
            ]
            for name, at in results.items()
        ),
    )


def _print_reward_models(root: Path) -> None:
    rows = []
    for dimension in DIMENSIONS:
        for kind, at in read_json(root / f"reports/reward_models/{dimension}.json").items():
            k, point = list(at["accuracy"].items())[-1]
            rows.append([dimension, kind, _size(at), k, interval(point), percent(at["text_blind"]["value"])])
    header = ["dimension", "pairs", "n", "K", "accuracy", "text-blind"]
    print_table("Reward models on held-out pairs, in % (95% interval)", header, rows)


def _print_stages(stages: Mapping[str, Any]) -> None:
    shares = ["groups_with_signal", "format_rate", *(f"win_rate/{name}" for name in DIMENSIONS)]
    print_table(
        "Policy stages, in %",
        ["stage", "steps", "groups with signal", "well formed", *(f"{name} wins" for name in DIMENSIONS)],
        (
            [
                stage.removeprefix("stage_"),
                str(at["steps"]),
                *(percent(at[key]) if key in at else "-" for key in shares),
            ]
            for stage, at in stages.items()
        ),
    )


def _print_reasoner(root: Path) -> None:
    after, before = (read_json(root / f"reports/metrics/{system}.json") for system in ("reasoner", "reasoner_start"))
    print_table(
        "Reasoner, in % (95% interval). Unparsed replies count as wrong; starter is invented text, not a benchmark",
        ["dataset", "n", "accuracy", "macro-F1", "before GRPO", "majority", "unparsed", "quotes in text"],
        (
            [
                name,
                _size(at),
                interval(at["accuracy"]),
                interval(at["macro_f1"]),
                " / ".join(percent(before[name][key]["value"]) for key in ("accuracy", "macro_f1")),
                " / ".join(map(percent, at["majority"].values())),
                str(at["unparsed"]),
                f"{at['quotations_in_text']} of {at['quotations']}",
            ]
            for name, at in after.items()
        ),
    )


def _size(result: Mapping[str, Any]) -> str:
    return f"{result['n']} {result['split']}" + (", sampled" if result["sampled"] else "")

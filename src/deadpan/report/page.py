"""`reports/index.html`, from whichever results exist. It loads nothing from elsewhere, and runs no script."""

from base64 import b64encode
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadpan.records import DIMENSIONS, each_jsonl, read_examples, read_json, replacing
from deadpan.report import sarcasm_r1
from deadpan.report.redsd import redsd_tables
from deadpan.report.table import Table
from deadpan.studies import STUDIES

if TYPE_CHECKING:
    from deadpan.config.params import Params

_PLOTS = {"r1_figure_4": "k_scaling.png", "r1_table_4_seeds": "ablation.png", "redsd_table_5": "experiments.png"}
_EXAMPLES = 3


def tables(root: Path) -> list[Table]:
    report = partial(_report, root)
    audit, study, ablation = report("data_audit"), report("experiments"), report("ablation")
    found = [sarcasm_r1.table_1(audit, report("synthesis/reasoning").get("lengths", {}))]
    found += sarcasm_r1.table_2(study) if study else []
    found += sarcasm_r1.tables_3_and_4(ablation) if ablation else []
    found.append(sarcasm_r1.figure_4({name: report(f"reward_models/{name}") for name in DIMENSIONS}))
    if study:
        path = root / f"data/prepared/redsd/{study['split']}.jsonl"
        found += redsd_tables(study, {row.id: row for row in read_examples(path, missing_ok=True)})
        found.append(sarcasm_r1.leakage(study, audit))
    return [table for table in found if table.rows]


def write_report(root: Path, params: Params) -> Path:
    from jinja2 import Environment, StrictUndefined

    reports, found = root / "reports", tables(root)
    (reports / "tables").mkdir(parents=True, exist_ok=True)
    for table in found:
        (reports / f"tables/{table.name}.md").write_text(table.markdown(), encoding="utf-8")
        (reports / f"tables/{table.name}.tex").write_text(table.latex(), encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    )
    page = template.render(
        profile=params.profile,
        tables=found,
        plots={
            name: b64encode(path.read_bytes()).decode()
            for name, file in _PLOTS.items()
            if (path := reports / file).exists()
        },
        missing=[name for name in STUDIES if not (reports / f"{name}.json").exists()],
        examples=_examples(root),
        mean_words=" and ".join(f"{mean:.0f}" for mean in reversed(_report(root, "experiments").get("mean_words", []))),
    )
    with replacing(reports / "index.html") as file:
        file.write_text(page, encoding="utf-8")
    return reports / "index.html"


def _report(root: Path, name: str) -> Any:
    path = root / "reports" / f"{name}.json"
    return read_json(path) if path.exists() else {}


def _examples(root: Path) -> dict[str, list[dict[str, Any]]]:
    """The reasoner's first right and first wrong replies on the starter corpus, whose texts anyone may quote."""
    replies, labels = (root / f"reports/{kind}/reasoner/starter.jsonl" for kind in ("samples", "predictions"))
    if not (replies.exists() and labels.exists()):
        return {}
    label = {row["id"]: row["label"] for row in each_jsonl(labels)}
    rows = [row for row in each_jsonl(replies) if row["reasoning"]]
    return {
        title: [row for row in rows if (row["sarcastic"] == label[row["id"]]) == right][:_EXAMPLES]
        for title, right in (("Right", True), ("Wrong", False))
    }

"""`estimate` and `review`."""

from argparse import Namespace
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.pipeline.steps import REPLIES, REVIEW, SYNTHESIZED
from deadpan.pipeline.workspace import Workspace
from deadpan.synthesis.sheets import export_sheet, import_sheet


def estimate(options: Namespace) -> None:
    from deadpan.llm.client.costs import Estimate
    from deadpan.llm.client.jobs import open_asker
    from deadpan.synthesis.dialogues import dialogue_work
    from deadpan.synthesis.quality import quality_work
    from deadpan.synthesis.reasoning import reasoning_work

    workspace = Workspace.open(Path.cwd())
    root, access, at = workspace.root, workspace.params.llm, workspace.params.synthesis
    places = (root / "data/prepared", root / "data/own", root / REVIEW)
    if not places[0].is_dir():
        raise DeadpanError("The estimate needs the prepared datasets. Run `deadpan data` first.")
    works = (
        dialogue_work(at.teacher, at.critic, at.counterfactuals, *places),
        quality_work(at.teacher, at.critic, at.counterfactuals, at.quality, *places),
        reasoning_work(at.teacher, at.panel, at.reasoning, places[0]),
    )
    total = 0.0
    with open_asker(access, root / REPLIES) as asker:
        for work in works:
            asker.estimate(work, found := Estimate(access))
            print(f"{work.name}, {len(work.items):,} rows\n{found}\n")
            total += found.dollars
        print(f"About ${total:,.2f} more, if every reply passes and with no hidden reasoning.")
        print(f"This workspace has spent ${asker.ledger.spent:,.2f}. llm.max_cost caps the sum of both.")


def export(options: Namespace) -> None:
    root = Workspace.open(Path.cwd()).root
    count = export_sheet(root / SYNTHESIZED, root / REVIEW, options.kind, options.rows, options.file)
    if options.kind == "ratings":
        print(f"Wrote {count} dialogues to {options.file}. Give each reviewer a copy, to answer yes or no under")
        print("`sarcastic`, and 1 (worst) to 5 under `plausibility` and `adequacy` (how well the turns fit together).")
    else:
        print(f"Wrote {count} items to {options.file}. Put accept or reject under `decision`, or new wording for the")
        print("candidate under `rewrite`, one turn on each line. Rows left blank stay unreviewed.")
    print("Then: deadpan review import FILE --reviewer NAME")


def import_(options: Namespace) -> None:
    counts = import_sheet(Workspace.open(Path.cwd()).root / REVIEW, options.file, options.reviewer)
    print(f"Stored {', '.join(f'{count} {kind}' for kind, count in counts.items())} in {REVIEW}.")
    print("Commit that folder. `deadpan run synthesize` applies them.")

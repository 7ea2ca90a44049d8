"""Register a model, and decide once whether it takes the champion's place."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

from deadpan.config.operation import INBOX
from deadpan.data.own import read_seen, text_hash
from deadpan.digests import digest, digest_of
from deadpan.errors import DeadpanError
from deadpan.evaluation.selection import decide, is_at_chance
from deadpan.folder import Manifest, read_manifest
from deadpan.kinds import open_probed
from deadpan.operation.registry import DECISION, DIGEST, HARM, REASON, REPLACED, Registry, Version
from deadpan.pipeline.running import Run
from deadpan.pipeline.steps import PREPARED, Step
from deadpan.records import each_jsonl, read_examples, replace_json

_NEW = "the new files"


def consider(run: Run, folder: Path, again: bool = False) -> str | None:
    """Returns the harm that the model was found to do, if any. A decision stands, unless asked for `again`."""
    registry, manifest, content = Registry(run.workspace.root), read_manifest(folder), digest(folder)
    kind, champion = manifest.kind, registry.champion(manifest.kind)
    if kind == "reward_model":
        raise DeadpanError(f"{folder} is a reward model. Only a detector or a reasoner can be promoted.")
    version = next((own for own in registry.versions(kind) if own.tags.get(DIGEST) == content), None)
    if version and champion and version.version == champion.version:
        if DECISION not in version.tags:  # a kill came between the two
            registry.tag(version, {DECISION: "promoted"})
        run.remarks.append(f"This {kind} is the champion, version {version.version}.")
        return None
    if version and DECISION in version.tags and not again:
        run.remarks.append(f"This {kind} is version {version.version}, which is not the champion.")
        return str(version.tags.get(HARM, "")) or None

    job = next((job for job in run.finished[::-1] if job.step.outputs.get("out") == f"models/{kind}"), None)
    with run.child(f"promote_{kind}", job.ingredients["settings"] if job else {}, {"deadpan.promotion": kind}) as child:
        lineage = {
            "deadpan.model": f"{kind}-{manifest.version}",
            "deadpan.datasets": ", ".join(manifest.datasets),
            "deadpan.data": digest_of(job.ingredients["inputs"])[:12] if job else "unknown",
            "deadpan.settings": digest_of(job.ingredients["settings"])[:12] if job else "unknown",
            "deadpan.inbox_files": str(len(list((run.workspace.root / "data/own" / INBOX).glob("[!.]*")))),
            **{key: run.tracker.tags[key] for key in ("mlflow.source.git.commit", "deadpan.uncommitted_changes")},
        }
        version = version or registry.register(folder, manifest, child, lineage)
        evidence = _judge(run, folder, manifest, registry, champion)
        outcome = "promoted" if evidence["promoted"] else "rejected"
        evidence |= {"version": int(version.version), "champion": champion and int(champion.version)}
        replace_json(report := run.workspace.root / f"reports/promotion/{kind}.json", evidence)
        run.tracker.attach(child, report)
        tests = evidence.get("tests", {})
        figures = {f"{title}/{key}": value for title, test in tests.items() for key, value in test.items()}
        run.tracker.log(child, [(0, figures)], lineage | {DECISION: outcome, REASON: evidence["reason"]})
        registry.tag(version, {REASON: evidence["reason"], HARM: evidence.get("harm", "")})
        if evidence["promoted"]:
            registry.tag(version, {REPLACED: str(champion.version)} if champion else {})
            registry.crown(version)
        registry.tag(version, {DECISION: outcome})
    run.remarks.append(f"Version {version.version} of the {kind} was {outcome}. {evidence['reason']}")
    return evidence.get("harm") or None


def _judge(run: Run, folder: Path, manifest: Manifest, registry: Registry, champion: Version | None) -> dict[str, Any]:
    if manifest.research_only:
        return {"promoted": False, "reason": "It was trained on SemEval, whose terms allow academic use only."}
    try:
        open_probed(folder)
    except DeadpanError as error:
        return {"promoted": False, "reason": str(error)}
    if not champion:
        return {"promoted": True, "reason": "There was no champion."}
    params, root = run.workspace.params, run.workspace.root
    sides = {"champion": registry.folder(champion), "challenger": folder.resolve()}
    for side, model in sides.items():
        run.complete(
            Step(
                f"select_{manifest.kind}_{side}",
                "deadpan.evaluation.selection:score_select",
                inputs={"prepared": PREPARED, "model": str(model)},
                outputs={"predictions": f"reports/promotion/{manifest.kind}_{side}"},
                constants={"max_rows": params.promotion.reasoner_rows if manifest.kind == "reasoner" else None},
                role="policy" if manifest.kind == "reasoner" else None,
            )
        )
    seen = {found for model in sides.values() for found in read_seen(model)}  # as after `deadpan train`
    # New files are a dataset of their own, or a large one with bad labels would hide the harm to the earlier ones.
    earlier = tuple(f"{INBOX}-{name.partition('-')[0]}-" for name in run.receipts.read()["inbox"])
    datasets = defaultdict(list)
    for path in sorted((root / PREPARED).glob("*/select.jsonl")):
        name, fresh = path.parent.name, {row.id for row in read_examples(path) if text_hash(row.text) not in seen}
        both = (each_jsonl(root / f"reports/promotion/{manifest.kind}_{side}/{name}.jsonl") for side in sides)
        for old, new in zip(*both, strict=True):
            if old["id"] in fresh:
                part = _NEW if name == INBOX and not old["id"].startswith(earlier) else name
                datasets[part].append(
                    (old["label"], old["predicted"] == old["label"], new["predicted"] == old["label"])
                )
    evidence = decide(datasets, [INBOX, _NEW, *params.data.files], params.promotion)
    if not evidence["promoted"] and not evidence["harm"] and is_at_chance(datasets[_NEW]):
        evidence["harm"] = "The model is at chance on the new rows that were held out, as if their labels were random."
    return evidence

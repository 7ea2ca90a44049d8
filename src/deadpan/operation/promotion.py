"""Register a model, and decide once whether it takes the champion's place."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from deadpan.config.operation import INBOX
from deadpan.data.own import id_prefix, read_seen, taken_files, text_hash
from deadpan.digests import digest, digest_of
from deadpan.errors import DeadpanError
from deadpan.evaluation.selection import decide, skill
from deadpan.folder import Manifest, read_manifest
from deadpan.kinds import open_probed
from deadpan.operation.registry import DECISION, DIGEST, LAST_FILE, REASON, REPLACED, Registry, Version
from deadpan.pipeline.running import Run
from deadpan.pipeline.steps import CHAMPIONS, PREPARED, Step
from deadpan.records import each_jsonl, read_examples, replace_json

Harm = dict[str, str]  # what happened to each dataset that is surely worse
_NEW = "the new files"
_HARM, _AGAINST = "deadpan.harm", "deadpan.harm_against"


def consider(run: Run, folder: Path, again: bool = False) -> Harm:
    """A decision stands, unless it is asked for `again`."""
    registry, manifest = Registry(run.workspace.root), read_manifest(folder)
    if manifest.kind == "reward_model":
        raise DeadpanError(f"{folder} is a reward model. Only a detector or a reasoner can be promoted.")
    pulled = run.workspace.root / CHAMPIONS / manifest.kind
    if pulled.exists() and not registry.champion(manifest.kind):  # a clone, or a new tracking server
        _consider(run, registry, pulled, read_manifest(pulled), again=False)
    while (harm := _consider(run, registry, folder, manifest, again)) is None:
        pass
    registry.copy_champion(manifest.kind)
    return harm


def lacks_benchmarks(run: Run, champion: Path) -> bool:
    """Whether this run went on without benchmarks that the champion learnt from."""
    offline = any(job.entry.result().metrics.get("provisional") for job in run.finished)
    return offline and not set(read_manifest(champion).datasets) <= {"starter", INBOX, *run.workspace.params.data.files}


def _consider(run: Run, registry: Registry, folder: Path, manifest: Manifest, again: bool) -> Harm | None:
    """None if the champion changed meanwhile."""
    kind, champion, content = manifest.kind, registry.champion(manifest.kind), digest(folder)
    version = next((own for own in registry.versions(kind) if own.tags.get(DIGEST) == content), None)
    if version and champion and version.version == champion.version:
        if DECISION not in version.tags:  # a kill came between the two
            registry.tag(version, {DECISION: "promoted"})
        run.remarks.append(f"This {kind} is the champion, version {version.version}.")
        return {}
    if version and DECISION in version.tags and not again:
        run.remarks.append(f"This {kind} is version {version.version}, which is not the champion.")
        if champion and version.tags.get(_AGAINST) != str(champion.version):  # harm is relative to today's champion
            harm = _judge(run, folder, manifest, registry.folder(champion)).get("harm", {})
            registry.tag(version, _harm_tags(harm, champion))
            return dict(harm)
        return dict(json.loads(version.tags.get(_HARM, "{}")))

    job = next((job for job in run.finished[::-1] if content in job.entry.result().digests.values()), None)
    files = taken_files(run.workspace.root / "data/own")
    lineage = {
        "deadpan.model": f"{kind}-{manifest.version}",
        "deadpan.datasets": ", ".join(manifest.datasets),
        "deadpan.data": digest_of(job.ingredients["inputs"])[:12] if job else "unknown",
        "deadpan.settings": digest_of(job.ingredients["settings"])[:12] if job else "unknown",
        LAST_FILE: files[-1].name if files and job else "",
        **{key: run.tracker.tags[key] for key in ("mlflow.source.git.commit", "deadpan.uncommitted_changes")},
    }
    with run.child(f"promote_{kind}", job.ingredients["settings"] if job else {}, lineage) as child:
        version = version or registry.register(folder, manifest, child, lineage)
        evidence: dict[str, Any] = {"harm": {}, "tests": {}}
        evidence |= _judge(run, folder, manifest, champion and registry.folder(champion))
        if _number(registry.champion(kind)) != _number(champion):
            return None
        outcome, reason = "promoted" if evidence["promoted"] else "rejected", str(evidence["reason"])
        report = run.workspace.root / f"reports/promotion/{kind}.json"
        replace_json(report, evidence | {"version": _number(version), "champion": _number(champion)})
        run.tracker.attach(child, report)
        figures = {f"{title}/{key}": value for title, test in evidence["tests"].items() for key, value in test.items()}
        run.tracker.log(child, [(0, figures)], {DECISION: outcome, REASON: reason})
        registry.tag(version, {REASON: reason} | _harm_tags(evidence["harm"], champion))
        if evidence["promoted"]:
            registry.tag(version, {REPLACED: str(_number(champion))})
            registry.crown(version)
        registry.tag(version, {DECISION: outcome})
    run.remarks.append(f"Version {version.version} of the {kind} was {outcome}. {reason}")
    return dict(evidence["harm"])


def _judge(run: Run, folder: Path, manifest: Manifest, champion: Path | None) -> dict[str, Any]:
    if manifest.research_only:
        return {"promoted": False, "reason": "It was trained on SemEval, whose terms allow academic use only."}
    try:
        if not _has_just_answered(run, folder):
            open_probed(folder)
    except DeadpanError as error:
        return {"promoted": False, "reason": str(error)}
    if not champion:
        return {"promoted": True, "reason": "There was no champion."}
    params = run.workspace.params
    if lacks_benchmarks(run, champion):
        return {"promoted": False, "reason": "The champion's benchmarks could not be reached, so it was not compared."}
    datasets = _paired(run, manifest, {"champion": champion, "challenger": folder.resolve()})
    low, high = skill(new := datasets.pop(_NEW, []))
    # On random labels, a model that guesses evenly has a higher macro-F1 than one that does not. That is no gain.
    evidence = decide(
        datasets | ({_NEW: new} if low > 0.5 else {}), [INBOX, _NEW, *params.data.files], params.promotion
    )
    if low < 0.5 and high < 0.62 and len(new) >= 100:
        reason = "The model is at chance on the new files' held-out rows, as if their labels were random."
        evidence |= {"promoted": False, "reason": reason, "harm": evidence["harm"] | {_NEW: reason}}
    return evidence


def _has_just_answered(run: Run, folder: Path) -> bool:
    """A probe would take a reasoner seconds, to show what this run's evaluation of it has shown."""
    return any(
        not job.stored
        and job.entry.result().metrics.get("reasoner/parse_rate")
        and job.ingredients["inputs"].get("models/reasoner") == digest(folder)
        for job in run.finished
    )


def _paired(run: Run, manifest: Manifest, sides: dict[str, Path]) -> dict[str, list[tuple[int, bool, bool]]]:
    root, slow = run.workspace.root, manifest.kind == "reasoner"
    for side, model in sides.items():
        run.complete(
            Step(
                f"select_{manifest.kind}_{side}",
                "deadpan.evaluation.selection:score_select",
                inputs={"prepared": PREPARED, "model": str(model)},
                outputs={"predictions": f"reports/promotion/{manifest.kind}_{side}"},
                constants={"max_rows": run.workspace.params.promotion.reasoner_rows if slow else None},
                role="policy" if slow else None,
            )
        )
    seen = {found for model in sides.values() for found in read_seen(model)}  # as after `deadpan train`
    # New files are a dataset of their own, or a large one with bad labels would hide the harm to the earlier ones.
    earlier = tuple(map(id_prefix, run.receipts.read()["inbox"]))
    datasets = defaultdict(list)
    for path in sorted((root / PREPARED).glob("*/select.jsonl")):
        name, fresh = path.parent.name, {row.id for row in read_examples(path) if text_hash(row.text) not in seen}
        both = (each_jsonl(root / f"reports/promotion/{manifest.kind}_{side}/{name}.jsonl") for side in sides)
        for old, new in zip(*both, strict=True):
            if old["id"] in fresh:
                part, label = _NEW if name == INBOX and not old["id"].startswith(earlier) else name, old["label"]
                datasets[part].append((label, old["predicted"] == label, new["predicted"] == label))
    return datasets


def _harm_tags(harm: Harm, champion: Version | None) -> dict[str, str]:
    return {_HARM: json.dumps(harm), _AGAINST: str(_number(champion))}


def _number(version: Version | None) -> int | None:
    return int(version.version) if version else None

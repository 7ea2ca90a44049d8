"""`predict` and `serve`."""

import json
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from deadpan.display import printable
from deadpan.errors import DeadpanError
from deadpan.explaining import Explained
from deadpan.opening import REASONER, find_model, open_model
from deadpan.prediction import Model, Prediction

_NO_VERDICT = {
    "empty": "the text is blank",
    "too_long": "the text is longer than this model reads",
    "unparsed": "the model's reply was malformed",
}


def predict(options: Namespace) -> None:
    if options.input and (options.texts or options.context):
        raise DeadpanError("Give texts or --input, not both. A file's earlier turns come from --context-column.")
    if not options.input and (options.text_column or options.context_column):
        raise DeadpanError("--text-column and --context-column need --input FILE.")
    if not options.input and not options.texts and sys.stdin.isatty():
        raise DeadpanError('Give a text, as in `deadpan predict "What a treat."`, or --input FILE.')
    model = _open(options)
    if options.input:
        beside = options.input.with_suffix(f".scored{options.input.suffix}") if options.input.name else None
        return _score_file(model, options, options.input, options.output or (None if options.json else beside))
    texts = options.texts or _lines_of_stdin()
    if options.output:
        with tempfile.TemporaryDirectory() as scratch:
            source, context = Path(scratch, "texts.jsonl"), {"context": options.context} if options.context else {}
            source.write_text("".join(json.dumps({"text": text} | context) + "\n" for text in texts))
            return _score_file(model, options, source, options.output)
    for text, prediction in zip(
        texts, model.predict(texts, [options.context] * len(texts), options.threshold), strict=True
    ):
        print(json.dumps(prediction.to_dict()) if options.json else _describe(text, prediction))


def serve(options: Namespace) -> None:
    from deadpan.server import listening

    listening.serve(options.model, options.host, options.port, options.vllm)


def _open(options: Namespace) -> Model:
    model = open_model(options.model)
    if model.manifest.demonstration:
        print("This model is a demonstration: it was trained on no real text.", file=sys.stderr)
    if not options.explain or model.manifest.kind == "reasoner":
        return model
    places = [options.reasoner] if options.reasoner else [find_model(options.model).parent / REASONER.name, REASONER]
    folder = next((place for place in places if place.is_dir()), None)
    if folder is None or (reasoner := open_model(folder)).manifest.kind != "reasoner":
        raise DeadpanError(
            f"--explain needs a reasoner at {places[0]}. Train one with `deadpan run`, or use --reasoner."
        )
    return Explained(model, reasoner)


def _score_file(model: Model, options: Namespace, source: Path, target: Path | None) -> None:
    from deadpan.tables.scoring import Job, score_file

    own = ["reasoning"] if model.manifest.kind == "reasoner" else ["evidence", "devices"]
    explained = ["reasoning", "reasoner_agrees"] if isinstance(model, Explained) else []
    fields = ["status", "sarcastic", "probability", *own, *explained, "model"]
    started = time.monotonic()
    summary = score_file(
        Job(model, fields, options.threshold, options.text_column, options.context_column), source, target
    )
    summary.scores.save()
    scored, unexplained = summary.statuses["ok"], summary.sarcastic - summary.reasoned if explained else 0
    lines = [
        f"Read {summary.statuses.total():,} rows of the column {summary.text_column!r}"
        + (f", with earlier turns from {summary.context_column!r}," if summary.context_column else "")
        + f" in {time.monotonic() - started:.1f} s; {summary.reused:,} were repeats or already scored.",
        f"Sarcastic: {summary.sarcastic:,} of {scored:,} ({summary.sarcastic / max(scored, 1):.1%}).",
        *(f"  {device}: {count:,}" for device, count in summary.devices.most_common(3)),
        *(
            f"No verdict for {summary.statuses[key]:,}: {why}."
            for key, why in _NO_VERDICT.items()
            if summary.statuses[key]
        ),
        *[f"No reasoning for {unexplained:,} flagged rows: too long for the reasoner, or a malformed reply."]
        * bool(unexplained),
        *summary.remarks,
        *([f"Wrote {target}"] if target else []),
    ]
    print("\n".join(lines), file=sys.stderr if options.json else sys.stdout)


def _lines_of_stdin() -> list[str]:
    from deadpan.tables.reading import plain_lines

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "standard input").write_bytes(sys.stdin.buffer.read())
        return list(plain_lines(Path(scratch, "standard input"))())


def _describe(text: str, prediction: Prediction) -> str:
    if prediction.status != "ok":
        return f"{printable(text)}\n  no verdict: {_NO_VERDICT[prediction.status]}"
    details = {"evidence": prediction.evidence, "devices": ", ".join(prediction.devices or [])}
    lines = [
        text,
        f"  {'sarcastic' if prediction.sarcastic else 'not sarcastic'} (probability {prediction.probability:.2f})",
        *(f"  {name}: {value}" for name, value in (*details.items(), *(prediction.reasoning or {}).items()) if value),
        *(["  The reasoner itself does not find it sarcastic."] if prediction.reasoner_agrees is False else []),
    ]
    return "\n".join(map(printable, lines))

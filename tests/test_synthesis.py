"""The synthesis steps, their gates and the review sheets, with a loopback server as every LLM."""

import csv
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import openpyxl
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from provider import write

from deadpan.cli import main
from deadpan.config.params import Params, profile_file
from deadpan.data.benchmarks import starter
from deadpan.data.splits import split
from deadpan.errors import DeadpanError
from deadpan.pipeline.steps import STEPS
from deadpan.prompts import rewriting, teacher
from deadpan.prompts.tags import fields, show, tagged, turns_of
from deadpan.records import DIMENSIONS, STRATEGIES, Example, read_examples, read_json, read_jsonl, write_jsonl
from deadpan.synthesis.bertscore import greedy_f1
from deadpan.synthesis.duplex import fault
from deadpan.synthesis.gates import Sieve, gate_dialogues, gate_reasoning
from deadpan.synthesis.quality import cohen_kappa

SPLITS = split("starter", starter(Path()).rows)


class Bench:
    """A workspace's files, and its steps called as the pipeline would call them."""

    def __init__(self, root, provider, encoder, journal):
        self.root, self.provider, self.journal = root, provider, journal
        self.settings = yaml.safe_load(profile_file("quick").read_text())
        self.settings["llm"]["providers"] = {
            api: {"api": api, "url": provider.url(api), "prices": "free"} for api in ("openai", "anthropic")
        }
        self.at = self.settings["synthesis"] = {
            "enabled": True,
            "teacher": {"provider": "openai", "model": "teacher"},
            "panel": [{"provider": "anthropic", "model": f"judge {n}"} for n in range(3)],
            "critic": {"provider": "anthropic", "model": "critic"},
            "reasoning": {"datasets": {"sarc": None}, "negatives": list(STRATEGIES)},
            "counterfactuals": {"datasets": {"sarc": None, "starter": 10}, "files": {}, "duplex_passes": 2},
            "quality": {"samples": 12, "scorer": encoder.model_dump(), "scorer_layer": 2},
        }
        for name, rows in SPLITS.items():
            write_jsonl(root / f"data/prepared/starter/{name}.jsonl", rows[:150])
        self.rows = [replace(row, id=f"sarc-{row.id}", annotations={}) for row in SPLITS["train"][200:]]
        self.use(self.rows[:24])
        (root / "data/own").mkdir()
        (root / "params.yaml").write_text(yaml.safe_dump(self.settings))

    def use(self, rows):
        write_jsonl(self.root / "data/prepared/sarc/train.jsonl", rows)

    def run(self, name):
        step, params = STEPS[name], Params.model_validate(self.settings)
        paths = {key: self.root / path for key, path in (step.inputs | step.outputs | step.kept).items()}
        for key in step.outputs:
            paths[key].parent.mkdir(parents=True, exist_ok=True)
        values = {key: params.at(setting) for key, setting in (step.params | step.unkeyed).items()}
        return getattr(import_module(step.module), step.function.split(":")[1])(**paths, **values, journal=self.journal)

    def read(self, table):
        return read_jsonl(self.root / f"data/synthesized/{table}.jsonl")


@pytest.fixture
def bench(tmp_path, provider, encoder, journal, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(tmp_path, provider, encoder, journal)


def test_only_unanimous_pairs_are_kept_and_the_panel_stops_at_a_wrong_vote(bench):
    counts = bench.run("synthesize_reasoning")
    assert counts["positives/kept"] == 24 and counts["judge_1/asked"] == counts["pairs/made"] == 24 * 12
    assert counts["judge_2/asked"] == counts["judge_1/asked"] - counts["judge_1/wrong"] == counts["pairs/kept"] < 288
    assert counts["new_calls"] == len(bench.provider.calls) == 24 * 5 + 288 + 2 * counts["pairs/kept"]
    for row in bench.read("reasoning"):
        for pair in row["annotations"]["pairs"]:
            assert row["annotations"]["reason"][pair["dimension"]].startswith(pair["strength"].removeprefix("is "))
            assert pair["worse"].startswith(pair["flaw"].removeprefix("is "))
            assert pair["modification"] and pair["review"] == "unreviewed" and len(set(pair["better_shown_first"])) == 2
    assert not any("Label" in prompt for _, model, _, prompt, _ in bench.provider.calls if model != "teacher")
    assert read_json(bench.root / "reports/synthesis/reasoning.json")["lengths"]["sarc"]["words"] == [75] * 3


def test_a_panel_that_always_picks_one_position_passes_nothing(bench):
    biased = tagged(first="it is fine", second="it is not", better="first")
    bench.provider.write = lambda *asked: biased if "<better>" in asked[1] else write(*asked)
    assert bench.run("synthesize_reasoning")["pairs/unanimous"] == 0 and "No synthesized pair" in bench.journal.notes[0]
    bench.at["panel"] = bench.at["panel"][:1]
    with pytest.raises(DeadpanError, match="favours one position"):
        bench.run("synthesize_reasoning")


def test_ten_added_rows_pay_for_ten_rows_even_if_every_id_changes(bench):
    steps = ("synthesize_reasoning", "synthesize_dialogues")
    for step in steps:
        bench.run(step)
    bench.provider.calls.clear()
    added = bench.rows[24:34]
    bench.use([replace(row, id=f"row-{n}") for n, row in enumerate(added + bench.rows[:24])])
    assert all(bench.run(step)["new_calls"] for step in steps)
    old = [row.text.split()[:4] for row in bench.rows[:24]]
    assert not [call for call in bench.provider.calls if any(show([" ".join(words)]) in call[3] for words in old)]
    assert sum("<reason>" in call[2] for call in bench.provider.calls) == 10 * 5


def test_the_estimate_bounds_the_calls_and_falls_to_nothing(bench, capsys):
    def estimated():
        assert main(["estimate"]) == 0
        lines = [line.split() for line in capsys.readouterr().out.splitlines()]
        return sum(int(line[-4].replace(",", "")) for line in lines if line[:1] in (["openai"], ["anthropic"]))

    before = estimated()
    calls = sum(bench.run(name)["new_calls"] for name, step in STEPS.items() if step.kept)
    assert 0.7 * before < calls <= before and estimated() == 0


def test_rewrites_keep_their_parents_split_and_flagged_ones_wait(bench):
    bench.use(bench.rows[:80])
    counts = bench.run("synthesize_dialogues")
    parents = {row.id: row for path in bench.root.glob("data/prepared/*/train.jsonl") for row in read_examples(path)}
    rows, candidates = bench.read("dialogues"), bench.read("counterfactuals")
    assert {(row["annotations"]["origin"], row["label"]) for row in rows} == {
        ("counterfactuals", 0),
        ("duplex", 0),
        ("duplex", 1),
    }
    assert all(row["group"] == parents[row["annotations"]["parent"]].group for row in rows)
    assert all(row["label"] == ("mocking" in row["text"]) for row in rows)
    flagged = {each["parent"] for each in candidates if each["flags"]}
    assert flagged and not flagged & {row["annotations"]["parent"] for row in rows}
    assert counts["counterfactuals/unnatural"] == len(flagged) and counts["duplex/flagged"]
    assert all(each["intent"] and each["explanation"] for each in candidates)
    for _, _, instruction, prompt, _ in bench.provider.calls:
        if instruction.startswith(rewriting.GUIDED):
            device = prompt.split("Device: ")[1].split(",")[0]
            assert [device in part for part in instruction.split("Device: ")[1:]] == [True, True]
            assert prompt not in instruction


def test_a_users_sarcastic_examples_get_what_they_lack_marked_as_model_labelled(bench):
    leaked = SPLITS["test"][0].text
    (bench.root / "data/own/mine.csv").write_text(
        f'Text;Device\nLovely, the lift is stuck between floors again;Self deprecation\n"{leaked}";\n\n'
        "What a treat to be left on hold for an hour;\n"
    )
    bench.at["counterfactuals"] |= {"datasets": {}, "files": {"mine": {"file": "mine.csv"}}}
    counts = bench.run("synthesize_dialogues")
    first, second = (
        row["annotations"] for row in bench.read("dialogues") if row["annotations"]["origin"] == "examples"
    )
    first, second = sorted([first, second], key=lambda own: len(own["model_labelled"]))
    assert (first["devices"], first["segments"], first["model_labelled"]) == (
        ["self-deprecation"],
        ["Lovely,"],
        ["segments"],
    )
    assert (second["devices"], second["model_labelled"]) == (["irony", "hyperbole"], ["segments", "devices"])
    assert counts["gate/dialogues/held-out parent"] >= 1
    assert all(leaked not in row["annotations"]["parent_turns"] for row in bench.read("dialogues"))


def fill(path, answers):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row, answer in zip(rows, answers, strict=False):
        row |= answer
    with path.open("w", encoding="utf-16", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(reversed(rows))
    return rows


def test_decisions_apply_for_free_and_a_rewrite_outlives_the_teacher(bench):
    bench.use(bench.rows[:60])
    bench.run("synthesize_dialogues")
    assert main(["review", "export", "sheet.csv"]) == 0
    rows = fill(Path("sheet.csv"), [{"decision": "Accept"}, {"rewrite": "This is plain."}, {"decision": "no "}])
    assert all("Flagged" in row["about"] for row in rows[:2])
    assert main(["review", "import", "sheet.csv"]) == main(["review", "import", "sheet.csv"]) == 0
    assert len(read_jsonl(bench.root / "data/review/decisions.jsonl")) == 3
    bench.at["counterfactuals"]["duplex_passes"] = 0

    def kept():
        return {
            "\n".join([*row["context"], row["text"]]): row["annotations"]["review"] for row in bench.read("dialogues")
        }

    assert bench.run("synthesize_dialogues")["new_calls"] == 0
    assert [kept().get(row["candidate"]) for row in rows[:3]] == ["accepted", None, None]
    bench.at["teacher"]["model"] = "another"
    bench.run("synthesize_dialogues")
    assert [text for text, review in kept().items() if review != "unreviewed"] == ["This is plain."]


def test_pairs_are_reviewed_in_a_workbook_that_holds_no_formula(bench):
    bench.use([replace(row, context=[], text=f"=1+1 {row.text}") for row in bench.rows[:4]])
    before = bench.run("synthesize_reasoning")["pairs/kept"]
    assert main(["review", "export"]) == 0 and main(["review", "export"]) == 2
    book = openpyxl.load_workbook("review.xlsx")
    sheet = book.active
    assert sheet["C2"].value.startswith("=1+1") and sheet["C2"].data_type == "s"
    sheet["F2"], sheet["G3"] = "reject", "A person's\nreasoning."
    book.save("review.xlsx")
    assert main(["review", "import", "review.xlsx", "--reviewer", "one"]) == 0
    counts = bench.run("synthesize_reasoning")
    assert (counts["pairs/kept"], counts["new_calls"]) == (before - 1, 0)
    assert sum("A person's reasoning." in row["annotations"]["reason"].values() for row in bench.read("reasoning")) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"decision": "maybe"}, "not accept, reject or rewrite"),
        ({"decision": "rewrite"}, "no rewrite"),
        ({"decision": "reject", "rewrite": "Words."}, "has a rewrite"),
        ({"decision": "accept", "candidate": "Mended in place."}, "new wording goes under rewrite"),
        ({"decision": "accept", "item": "7"}, "not one that deadpan wrote"),
    ],
)
def test_a_bad_sheet_names_its_row_and_imports_nothing(bench, capsys, answer, message):
    bench.run("synthesize_dialogues")
    main(["review", "export", "sheet.csv", "--rows", "2"])
    fill(Path("sheet.csv"), [answer, {"decision": "accept"}])
    assert main(["review", "import", "sheet.csv"]) == 2
    assert message in (said := capsys.readouterr().err) and "Row 3" in said and not Path("data/review").exists()


def test_table_4_keeps_model_and_human_ratings_apart(bench):
    twinned = [replace(row, annotations={"counterfactual": "It was bad."}) for row in bench.rows if row.label]
    bench.use(twinned[:20])
    bench.run("rate_counterfactuals")
    main(["review", "export", "one.csv", "--kind", "ratings"])
    assert not any(word in Path("one.csv").read_text() for word in ("regular", "guided", "revised"))
    shutil.copy("one.csv", "two.csv")
    for name, answers in (("one", "yes yes no no"), ("two", "yes no no no")):
        fill(
            Path(f"{name}.csv"), [{"sarcastic": each, "plausibility": "3", "adequacy": 2.0} for each in answers.split()]
        )
        assert main(["review", "import", f"{name}.csv"]) == 2
        assert main(["review", "import", f"{name}.csv", "--reviewer", name]) == 0
    assert bench.run("rate_counterfactuals")["new_calls"] == 0
    report = read_json(bench.root / "reports/synthesis/quality.json")
    assert report["kappa"] == [
        {"reviewers": ["one", "two"], "n": 4, "sarcastic": 0.5, "plausibility": None, "adequacy": None}
    ]
    regular, _, revised = settings = report["settings"].values()
    assert regular["model_rated"] == {"n": 12, "label_flip_rate": 1, "plausibility": 4, "context_adequacy": 5}
    assert sum(at["people_rated"]["n"] for at in settings) == 8
    assert 0 < revised["n"] < 12 and revised["bertscore"] < regular["bertscore"] < 1  # starter's twins are not revised


def test_the_gate_quarantines_bad_reasoning_and_escapes_it(bench, tmp_path):
    bench.run("synthesize_reasoning")
    rows = read_examples(bench.root / "data/synthesized/reasoning.jsonl")[:4]
    rows[0].annotations["reason"]["emotion"] = "<script>alert(1)</script> #sarcasm"
    pairs = rows[2].annotations["pairs"]
    pairs[0]["better_shown_first"].pop()
    pairs[1]["worse"] = rows[2].annotations["reason"][pairs[1]["dimension"]]
    sieve = Sieve()
    kept = gate_reasoning(sieve, [*rows, rows[3]], {rows[1].group}, judges=3)
    assert [row.id for row in kept] == [row.id for row in rows[2:]] and kept[0].annotations["pairs"] == pairs[2:]
    assert [row["reasons"] for row in sieve.quarantined] == [
        ["label hashtag in emotion"],
        ["held-out parent"],
        ["repeated id"],
        ["panel not unanimous"],
        ["both reasonings are the same"],
    ]
    sieve.write(tmp_path / "q.jsonl", tmp_path / "q.html")
    assert "&lt;script&gt;" in (page := (tmp_path / "q.html").read_text()) and "<script" not in page


def test_the_gate_quarantines_bad_dialogues(bench):
    parent = ["the bus is late again today"]

    def row(text, label=0, **more):
        return Example(text, text, [], label, "g", {"dataset": "sarc", "parent_turns": parent, **more})

    cases = [
        (row("the bus annoys me today", source=parent), []),
        (replace(row("The bus annoys me today!"), id="again"), ["repeated dialogue"]),
        (row(parent[0]), ["same dialogue with both labels"]),
        (row(SPLITS["dev"][0].text), ["matches a held-out text"]),
        (row("wholly different", source=parent), ["outside the Jaccard band"]),
        (row("oh the bus is great", 1, source=parent), ["new cue word"]),
        (row("nice bus", 1, devices=["pun"]), ["unknown device"]),
    ]
    sieve = Sieve()
    assert gate_dialogues(sieve, [each for each, _ in cases], bench.root / "data/prepared") == [cases[0][0]]
    assert [each["reasons"] for each in sieve.quarantined] == [reasons for _, reasons in cases[1:]]


@pytest.mark.parametrize(
    ("rewrite", "label", "expected"),
    [
        ("Oh a b c x", 1, None),  # the cue was there already
        ("oh a b c", 0, None),  # exactly 0.8
        ("oh a b c d", 0, "too_similar"),
        ("a", 1, None),  # exactly 0.2
        ("x y z", 0, "too_distant"),
        ("Of course x y z", 1, "too_distant"),  # the penalty rescues nothing
        ("a b, sure", 1, "new_cue"),
        ("a b, sure", 0, None),
        ("a b measure", 1, None),
    ],
)
def test_duplex_filters(rewrite, label, expected):
    assert fault(["oh a b", "c d"], [rewrite], label) == expected


def test_bertscore_and_kappa_by_hand():
    edge, east, north = [0.0, 0, 1], [2.0, 0, 0], [0.0, 3, 0]
    assert greedy_f1(torch.tensor([edge, east, edge]), torch.tensor([edge, east, north, edge])) == pytest.approx(2 / 3)
    assert cohen_kappa([(1, 1)] * 20 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15) == pytest.approx(0.4)


@given(st.lists(st.text("ab-: \n\r'", min_size=1).filter(lambda turn: "a" in turn), min_size=1, max_size=4))
def test_a_dialogue_survives_being_shown_and_read(turns):
    assert turns_of(show(turns)) == [" ".join(turn.split()) for turn in turns]


@given(st.lists(st.sampled_from(["<a>", "</a>", "<A>", "x", " "]), max_size=7).map("".join))
def test_a_field_must_occur_exactly_once(reply):
    if fields(reply, "a"):
        assert reply.lower().count("<a>") == reply.count("</a>") == 1 and reply.lower().find("<a>") < reply.find("</a>")


def test_replies_are_read_strictly_but_chatter_is_ignored():
    block = "<reason>\n**(1) Language:** a\nb\n(2)context: c\n(3)emotion: d</reason>"
    assert teacher.parse_reasoning(f"Sure!\n{block}\nDone.") == dict(zip(DIMENSIONS, ["a b", "c", "d"], strict=True))
    assert teacher.parse_reasoning(block.replace("(2)context: c", "")) is None
    assert teacher.parse_reasoning(teacher.reasoning_prompt(SPLITS["train"][0], "swap").instruction) is None
    assert teacher.parse_judgement(tagged(first="it a", second="it b", better="first or second")) is None
    assert not teacher.parse_judgement(
        tagged(first="it beats the second", second="b", better="First.")
    ).fits_either_order
    assert rewriting.parse_annotation(["so good"], tagged(segment="so bad", devices="irony")) is None
    assert rewriting.parse_annotation(["so good"], tagged(segment="so good", devices="pun")) is None
    assert rewriting.parse_flags(0, tagged(natural="yes", coherent="yes", sarcastic="maybe")) is None
    assert rewriting.parse_rating(tagged(sarcastic="no", plausibility="6", adequacy="1")) is None

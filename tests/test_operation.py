"""Deployments, scheduled retraining, promotion and serving the champion, with real servers on loopback."""

import csv
import json
import random
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import httpx
import psutil
import pytest
from conftest import wait_until
from workspaces import ENVIRONMENT, call, client, configure, dvc_status, runs, steps_run

from deadpan.config.params import Gate
from deadpan.data.inbox import read_inbox
from deadpan.data.leaks import remove_leaks
from deadpan.digests import digest
from deadpan.errors import DeadpanError
from deadpan.pipeline.running import open_run
from deadpan.pipeline.versioning import check_pulled, record_in_dvc
from deadpan.pipeline.workspace import Workspace
from deadpan.processes import free_port, is_answering
from deadpan.records import read_json, write_json

PLACES = ("own/inbox", "inbox", "inbox/rejected")
WORDS = "room bus train phone day week team job food car house dog rain order coffee meeting door kitchen night year"


def write_labels(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])


def tickets(seed, count, shuffled=False):
    """A domain in which one word decides, so that a tiny model can learn it and cannot know it beforehand."""
    rng = random.Random(seed)
    rows = [(" ".join([*rng.sample(WORDS.split(), 7), ("open", "closed")[n % 2]]), n % 2) for n in range(count)]
    return [(text, rng.randint(0, 1)) for text, _ in rows] if shuffled else rows


def status(root):
    return json.loads(call(root, "deadpan", "status", "--json").stdout)


@contextmanager
def background(root, name, *command):
    log = root.parent / f"{name}.log"
    with log.open("w") as out, subprocess.Popen(command, cwd=root, env=ENVIRONMENT, stdout=out, stderr=out) as process:
        try:
            yield process, log.read_text
        finally:
            process.terminate()


@pytest.fixture
def learner(moved):
    configure(
        moved, {"detector.training.learning_rate": 3e-3, "detector.training.datasets": {"starter": 1, "inbox": 6}}
    )
    return moved


def test_the_schedule_promotes_a_better_model_and_rejects_shuffled_labels_while_a_client_sees_no_error(
    learner, tmp_path
):
    root, ports = learner, {name: str(free_port()) for name in ("prefect", "mlflow", "serve")}
    configure(root, {"retrain.cron": "* * * * *"})
    call(root, "dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    write_labels(root / "data/inbox/good.csv", tickets(0, 800))
    (root / "data/inbox/broken.csv").write_text("text,label\nFine day,maybe\n")
    url, seen, stop = f"http://127.0.0.1:{ports['serve']}", [], threading.Event()

    def ask():
        with httpx.Client(trust_env=False, timeout=60) as session:
            while not stop.wait(0.05):
                try:
                    seen.append(
                        session.post(f"{url}/predict", json={"inputs": [{"text": "Oh great."}]}).json()["model"]
                    )
                except Exception as error:
                    seen.append(repr(error))

    with ExitStack() as running:
        serve = ["deadpan", "serve", "--model", "models:/detector@champion", "--port", ports["serve"]]
        _, served = running.enter_context(background(root, "serve", *serve))
        wait_until(lambda: is_answering(f"{url}/health"))
        running.callback(stop.set)
        threading.Thread(target=ask).start()
        options = ["--prefect-port", ports["prefect"], "--mlflow-port", ports["mlflow"]]
        up, said = running.enter_context(background(root, "up", "deadpan", "up", *options))
        wait_until(lambda: up.poll() is not None or "Pushed" in said(), 400)
        assert "Version 2 of the detector was promoted" in said(), said()
        assert is_answering(f"http://127.0.0.1:{ports['mlflow']}/health")
        wait_until(lambda: len(set(seen)) > 1)
        assert "'maybe'" in (root / "data/inbox/rejected/broken.csv.reason.txt").read_text()

        better = digest(root / "models/detector")
        write_labels(root / "data/inbox/shuffled.csv", tickets(2, 3000, shuffled=True))
        api = {"PREFECT_API_URL": f"http://127.0.0.1:{ports['prefect']}/api", "PREFECT_HOME": str(tmp_path / "home")}
        call(root, "prefect", "deployment", "run", "retrain/deadpan", "-p", "force=true", "--watch", **api)
        wait_until(lambda: said().count("Pushed") > 1, 300)
        assert "Version 3 of the detector was rejected" in said(), said()
        assert "Training on it did harm" in (root / "data/inbox/rejected/shuffled.csv.reason.txt").read_text()
        assert digest(root / "models/detector") == better

        family = psutil.Process(up.pid).children(recursive=True)
        up.terminate()
        assert up.wait() == 0 and not psutil.wait_procs(family, timeout=20)[1]
        client(root).set_registered_model_alias("detector", "champion", "3")
        broken = Path(client(root).get_model_version("detector", "3").source.removeprefix("file://"))
        client(root).set_registered_model_alias("detector", "champion", "2")
        (broken / "artifacts/folder/weights/model.onnx").write_text("cut off")
        client(root).set_registered_model_alias("detector", "champion", "3")
        wait_until(lambda: "Keeping version 2" in served())
        client(root).set_registered_model_alias("detector", "champion", "2")
        assert "version 1 again" in call(root, "deadpan", "rollback").stdout
        wait_until(lambda: seen[-1] == seen[0])
        assert "own.dvc" not in dvc_status(root)
        stop.set()
    assert len(set(seen)) == 2 and all(name.startswith("detector-") for name in seen)

    found = status(root)
    detector = found["models"]["detector"]
    assert (detector["champion"]["version"], detector["latest"]["decision"]) == (1, "rejected")
    assert detector["drift"]["index"] > 0.25 and found["last_success"]["flow"] == "retrain"
    assert found["inbox"] == {"waiting": [], "rejected": ["broken.csv", "shuffled.csv"]}
    assert "replaced no champion" in call(root, "deadpan", "rollback", code=2).stderr
    (run,) = runs(root, "tags.`deadpan.decision` = 'rejected'")
    assert "detector.json" in [file.path for file in client(root).list_artifacts(run.info.run_id)]

    (root / "data/replies.db").write_text("paid")
    call(root, "deadpan", "prune", "--days", "0", XDG_CACHE_HOME=str(tmp_path))
    assert (
        not broken.exists()
        and (root / "data/replies.db").exists()
        and len(list(root.glob(".deadpan/store/detector-*"))) == 1
    )
    for name in ("models:/detector@champion", "models:/detector/2"):
        assert "probability" in call(root, "deadpan", "predict", "--model", name, "Oh great.").stdout


def test_with_nothing_new_or_a_busy_workspace_retraining_does_nothing(moved):
    script = "from deadpan.operation.inbox import open_inbox\nwith open_inbox(False) as inbox: print(inbox.due)"
    assert call(moved, sys.executable, "-c", script).stdout == "Nothing new in data/inbox.\nFalse\n"
    write_labels(moved / "data/inbox/new.csv", tickets(0, 20))
    with Workspace.open(moved).locked():
        assert re.fullmatch("Another run .*\nFalse\n", call(moved, sys.executable, "-c", script).stdout)
    assert (moved / "data/inbox/new.csv").exists()


def test_of_several_files_only_the_harmful_one_is_set_aside(moved, monkeypatch):
    from deadpan.operation.inbox import open_inbox

    monkeypatch.chdir(moved)
    for seed, name in enumerate("abc"):
        write_labels(moved / f"data/inbox/{name}.csv", tickets(seed, 20))
    shutil.copy(moved / "data/inbox/a.csv", moved / "data/inbox/d.csv")
    with open_inbox(False) as inbox:
        while inbox.due:
            bad = {"one": "Harm."} if any(path.name.endswith("b.csv") for path in inbox.taken) else {}
            inbox.settle(bad | {"other": "Harm that was there before."})
    assert read_json(moved / "deadpan.lock")["inbox"] == ["00001-a.csv", "00002-c.csv"]
    assert sorted(path.name for path in moved.glob("data/inbox/**/*.csv")) == ["b.csv", "d.csv"]

    (moved / "data/own/inbox/00002-c.csv").unlink()
    write_labels(moved / "data/inbox/c.csv", tickets(9, 20))
    with open_inbox(False) as inbox:
        assert inbox.due and inbox.taken[-1].name == "00003-c.csv"


@pytest.mark.parametrize(("culprit", "ends"), [("a.csv", ["b", "", "a"]), (None, ["", "ab", ""])])
def test_a_file_is_blamed_for_refused_data_only_if_the_data_passes_without_it(moved, monkeypatch, culprit, ends):
    from deadpan.operation.inbox import open_inbox

    def data_steps():
        if not culprit or any(path.name.endswith(culprit) for path in inbox.taken):
            raise DeadpanError("The gate stopped inbox.")

    monkeypatch.chdir(moved)
    for seed, name in enumerate("ab"):
        write_labels(moved / f"data/inbox/{name}.csv", tickets(seed, 20))
    ending = nullcontext() if culprit else pytest.raises(DeadpanError, match="gate")
    with ending, open_inbox(False) as inbox, open_run(inbox.workspace, "retrain", frozenset()):
        while inbox.due:
            if inbox.prepare(data_steps):
                inbox.settle({})
    assert ["".join(sorted(path.name[-5] for path in moved.glob(f"data/{at}/*.csv"))) for at in PLACES] == ends


def test_retraining_waits_while_the_champions_benchmarks_cannot_be_reached(moved):
    manifest, before = moved / "models/champions/detector/deadpan.json", digest(moved / "models/detector")
    write_json(manifest, read_json(manifest) | {"datasets": ["sarc", "starter"]})
    write_labels(moved / "data/inbox/new.csv", tickets(0, 200))
    assert "benchmarks cannot be reached" in call(moved, "deadpan", "run", "retrain", code=2).stderr
    assert digest(moved / "models/detector") == before and read_json(moved / "deadpan.lock")["inbox"] == []


def test_an_earlier_versions_harm_is_measured_against_the_champion_of_the_day(moved, tmp_path, monkeypatch):
    from deadpan.operation import promotion

    verdicts = [{"promoted": True, "reason": "Better."}, {"promoted": False, "harm": {"starter": "It falls."}}]
    monkeypatch.setattr(promotion, "_judge", lambda *_: verdicts.pop(0))
    better = shutil.copytree(moved / "models/detector", tmp_path / "better")
    (better / "README.md").write_text("Another model.")
    with open_run(Workspace.open(moved), "promote", frozenset()) as run:
        assert promotion.consider(run, better) == {}
        assert [promotion.consider(run, moved / "models/detector") for _ in range(2)] == [{"starter": "It falls."}] * 2
    assert digest(moved / "models/champions/detector") == digest(better)


def test_pruning_keeps_what_the_ablations_arms_start_from(moved, tmp_path):
    store = moved / ".deadpan/store"
    for name in ("ablation_stage_1_seed1-0", "prepare-0"):
        (store / name / "data").mkdir(parents=True)
    call(moved, "deadpan", "prune", "--days", "0", XDG_CACHE_HOME=str(tmp_path))
    assert [path.name for path in store.glob("*-0")] == ["ablation_stage_1_seed1-0"]


def test_dvcs_files_are_restored_if_a_kill_cut_them_short(moved, monkeypatch):
    def killed(*_, **__):
        for name in ("dvc.lock", "own.dvc"):
            (moved / name).write_text("")
        raise KeyboardInterrupt

    before, workspace = digest(moved / "dvc.lock"), Workspace.open(moved)
    monkeypatch.chdir(moved)
    monkeypatch.setattr("dvc.stage.Stage.status", killed)
    with pytest.raises(KeyboardInterrupt):
        record_in_dvc(workspace, ["detector"])
    check_pulled(workspace)
    assert digest(moved / "dvc.lock") == before and dvc_status(moved) == {}


def test_later_files_neither_leak_the_select_split_nor_change_it(tmp_path):
    def prepared():
        splits = read_inbox(tmp_path, {}, Gate(max_bad_share=0, max_characters=999), Counter())[1]
        remove_leaks({"inbox": splits}, {"inbox": Counter()})
        return {name: {(row.text, row.label) for row in rows} for name, rows in splits.items()}

    (tmp_path / "inbox").mkdir()
    first = [
        (f"ticket {n} about {n * 7} and {n * 11} or {n * 13} with {n * 17} x{n} y{n} z{n}", n % 2)
        for n in range(1, 200)
    ]
    write_labels(tmp_path / "inbox/00001-a.csv", first)
    before = prepared()
    write_labels(tmp_path / "inbox/00002-b.csv", [(text, 1 - label) for text, label in first])
    write_labels(
        tmp_path / "inbox/00003-c.csv", [(f"{text.upper()} again!", label) for text, label in first] + tickets(0, 200)
    )
    after = prepared()
    assert before["select"] < after["select"] and all(
        text in dict(tickets(0, 200)) for text, _ in after["select"] - before["select"]
    )
    assert not any(text in other.lower() for text, _ in before["select"] for other, _ in after["train"])
    assert {(text, 1 - label) for text, label in before["train"]} <= after["train"]


def test_both_champions_load_as_pyfunc_models_on_their_own_code(moved):
    script = """
import json, sys
import mlflow, pandas
from deadpan.pipeline.tracking_store import embedded_store
mlflow.set_tracking_uri(embedded_store(__import__("pathlib").Path.cwd())[0])
for name in [name for name in sys.modules if name.startswith("deadpan")]:
    del sys.modules[name]
for kind in ("detector", "reasoner"):
    model = mlflow.pyfunc.load_model(f"models:/{kind}@champion")
    table = pandas.DataFrame({"text": ["Oh great.", None], "context": [["Rain."], None]})
    print(json.dumps([sys.modules["deadpan"].__file__, model.predict(["Oh great."]), model.predict(table)]))
"""
    for kind, line in zip(
        ("detector", "reasoner"), call(moved, sys.executable, "-c", script).stdout.splitlines(), strict=True
    ):
        code, (alone,), table = json.loads(line)
        assert "/mlflow/artifacts/" in code and alone["model"].startswith(kind) and table[1]["status"] == "empty"
        assert table[0]["probability"] != alone["probability"]


def test_a_clone_pulls_its_models_and_own_files_and_trains_nothing(learner, tmp_path):
    write_labels(learner / "data/inbox/good.csv", tickets(0, 200))
    configure(learner, {"retrain.models": ["detector", "reasoner"]})
    call(learner, "dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    call(learner, "deadpan", "run", "retrain")
    assert dvc_status(learner) == {}
    call(learner, "git", "add", "--all")
    call(learner, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Retrain")
    call(tmp_path, "git", "clone", str(learner), "clone")
    clone = tmp_path / "clone"
    assert "dvc pull" in call(clone, "deadpan", "step", "prepare", code=2).stderr
    shutil.rmtree(clone / ".deadpan")
    call(clone, "dvc", "pull")
    assert all(
        digest(clone / path) == digest(learner / path) for path in ("data/own", "models/champions", "models/reasoner")
    )
    ran = steps_run(clone, "dvc", "repro", "detector", "policy_start") | steps_run(clone)
    assert ran <= {
        "fetch",
        "prepare",
        "pairs",
        "policy_prompts",
        "rate_counterfactuals",
        "synthesize_dialogues",
        "synthesize_reasoning",
    }

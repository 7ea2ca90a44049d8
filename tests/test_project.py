"""Settings, generated files, packaging and fingerprints: what needs no training."""

import ast
import inspect
import os
import shutil
import subprocess
import sys
import zipfile
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from deadpan.cli import main
from deadpan.config.params import PROFILES, profile_file, read_params
from deadpan.pipeline import fingerprint
from deadpan.pipeline.stages import dvc_files
from deadpan.pipeline.steps import STEPS
from deadpan.pipeline.workspace import EDITABLE, GENERATED, Workspace

ROOT = Path(__file__).parents[1]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    assert main(["init", str(tmp_path / "w")]) == 0
    monkeypatch.chdir(tmp_path / "w")
    return tmp_path / "w"


@pytest.mark.parametrize("profile", PROFILES)
def test_profiles_load_and_only_paper_trains_on_semeval(profile):
    params = read_params(profile_file(profile))
    assert params.profile == profile
    assert ("semeval" in params.policy.prompts.datasets) == (profile == "paper")
    assert params.data.allow_unreachable == (profile == "quick") == ("semeval" not in params.data.datasets)


def test_generated_files_have_not_drifted():
    for name, text in dvc_files(checkout=True).items():
        assert (ROOT / name).read_text() == text, "run: deadpan init . --refresh"
    assert (ROOT / "params.yaml").read_text() == profile_file("quick").read_text()
    assert not (ROOT / "mlflow/__init__.py").exists()


def test_each_function_takes_exactly_what_its_step_declares():
    for step in STEPS.values():
        function = getattr(import_module(step.module), step.function.partition(":")[2])
        declared = [
            *step.params,
            *step.inputs,
            *step.outputs,
            *step.constants,
            *step.unkeyed,
            *step.kept,
            *step.servers,
            "journal",
        ]
        taken = inspect.signature(function, annotation_format=Format.STRING).parameters
        assert sorted(taken) == sorted(declared), step.name


def test_every_setting_reaches_a_step_and_is_documented():
    def leaves(value, key=""):
        if not isinstance(value, dict) or key.endswith((".datasets.", ".files.", ".providers.", ".llms.")):
            return [key]
        return [leaf for name, child in value.items() for leaf in leaves(child, f"{key}{name}.")]

    used = tuple(f"{key}." for step in STEPS.values() for key in (step.params | step.unkeyed).values())
    settings = leaves(yaml.safe_load(profile_file("cpu").read_text()))
    elsewhere = {"profile", "hardware", "promotion", "retrain", "experiments", "ablation"}
    assert {key.partition(".")[0] for key in settings if not key.startswith(used)} == elsewhere
    manual = (ROOT / "docs/settings.md").read_text()
    assert [key for key in settings if f"{key.split('.')[-2]}`" not in manual] == []


@pytest.mark.parametrize(
    ("file", "rerun", "spared"),
    [
        ("prompts/reasoner.py", "policy_start", "grm_shared"),
        ("prompts/judge.py", "grm_shared", "policy_start"),
        ("policy/rewards.py", "policy_grpo", "evaluate_reasoner"),
        ("llm/kernels.py", "evaluate_reasoner", "prepare"),
        ("data/starter/everyday.jsonl", "prepare", "fetch"),
    ],
)
def test_a_step_depends_on_the_code_it_uses_and_no_other(file, rerun, spared):
    assert file in fingerprint.code_files(STEPS[rerun]) and file not in fingerprint.code_files(STEPS[spared])


def test_package_inits_hold_no_code_that_fingerprints_would_miss():
    for path in fingerprint.PACKAGE.glob("*/__init__.py"):
        assert len(ast.parse(path.read_text()).body) == 1, path


def test_the_fingerprint_follows_contents_not_places(workspace, base, tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "PACKAGE", shutil.copytree(fingerprint.PACKAGE, tmp_path / "code"))
    model = shutil.copytree(base.name, tmp_path / "base")
    settings = yaml.safe_load((workspace / "params.yaml").read_text())
    settings["grm"]["base"]["name"] = str(model)
    (workspace / "params.yaml").write_text(yaml.safe_dump(settings))
    (workspace / "data/pairs").mkdir()
    (workspace / "data/pairs/train.jsonl").write_text("")

    def key(root=workspace):
        return fingerprint.fingerprint(fingerprint.ingredients(STEPS["grm_shared"], Workspace.open(root).params, root))

    read, identify = [], fingerprint.identify
    monkeypatch.setattr(fingerprint, "identify", lambda *base: read.append(base) or identify(*base))
    keys = [key()]
    assert key(shutil.copytree(workspace, tmp_path / "copy", symlinks=True)) == keys[0]
    for changed in (workspace / "data/pairs/train.jsonl", tmp_path / "code/prompts/judge.py", model / "config.json"):
        changed.write_text(changed.read_text() + "\n")
        keys.append(key())
    assert len(set(keys)) == 4
    assert len(read) == 2  # the model's folder: at first, and after it changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  max_rows:", "  max_row:", "unknown setting evaluation.max_row (did you mean evaluation.max_rows?)"),
        ("votes: 16", "votes: 3", "grm.k_scaling.voting.votes is 3"),
        ("seed: 42", "", "missing setting seed"),
        ("seed: 42", "seed: [", "not valid YAML"),
        ("[ghosh, sarc, starter, inbox]", "[semeval]", "lists semeval, but data.datasets does not"),
    ],
)
def test_a_bad_setting_gives_one_message(workspace, capsys, old, new, message):
    (workspace / "params.yaml").write_text((workspace / "params.yaml").read_text().replace(old, new))
    assert main(["run"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_init_keeps_edits_and_refresh_backs_up_generated_files(workspace):
    edited = ["params.yaml", "data/sources.json", "flows/train.py"]
    for name in edited:
        (workspace / name).write_text("mine")
    main(["init", ".", "--profile", "cpu"])
    assert [(workspace / name).read_text() == "mine" for name in edited] == [True, True, True]
    main(["init", ".", "--refresh"])
    assert [(workspace / name).read_text() == "mine" for name in edited] == [True, True, False]
    assert (workspace / ".deadpan/replaced/flows/train.py").read_text() == "mine"


def test_a_second_run_in_one_workspace_is_refused(workspace):
    with Workspace.open(workspace).locked():
        done = subprocess.run([sys.executable, "-m", "deadpan", "data"], capture_output=True, text=True)
    assert done.returncode == 2 and "Another run is using" in done.stderr


def test_the_wheel_holds_only_deadpan_and_lays_out_a_workspace(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"deadpan"}
        wheel.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "deadpan", "init", "w"], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "w/.deadpan/code").resolve() == tmp_path / "site/deadpan"
    for name in (*GENERATED, *EDITABLE):
        assert (tmp_path / "w" / name).read_bytes() == (ROOT / name).read_bytes()

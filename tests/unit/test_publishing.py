"""The manual's commands, run by the hub's own tool up to the point where it would send. And what pip refuses."""

import re
import runpy
import shlex
import shutil
import tomllib
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, RepoUrl, hf_api
from huggingface_hub.cli.hf import app as hf
from packaging import tags
from packaging.specifiers import SpecifierSet
from places import ROOT


@pytest.fixture
def publish(monkeypatch, tmp_path):
    created, operations = [], []

    def create_repo(_api, repo_id, **options):
        created.append(options)
        return RepoUrl(f"https://huggingface.co/spaces/{repo_id}")

    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("Nothing may be sent."))
    monkeypatch.setattr(hf_api, "is_xet_available", lambda: False)
    monkeypatch.setattr(HfApi, "create_repo", create_repo)
    monkeypatch.setattr(HfApi, "create_commit", lambda _api, **commit: operations.extend(commit["operations"]))
    monkeypatch.setattr(HfApi, "_validate_yaml", lambda *_, **__: None)
    monkeypatch.chdir(tmp_path)

    def publishing(page, there_already):
        monkeypatch.setattr(HfApi, "list_repo_files", lambda *_, **__: there_already)
        manual = (ROOT / "docs" / page).read_text(encoding="utf-8")
        [line] = re.findall(r"^hf repos create.*$", re.sub(r"(\\|(?<=&&))\n", " ", manual), re.MULTILINE)
        for command in line.split("&&"):
            hf(shlex.split(command)[1:], standalone_mode=False)
        added = {one.path_in_repo for one in operations if hasattr(one, "path_or_fileobj")}
        return SimpleNamespace(space=created[0], added=added, deleted={one.path_in_repo for one in operations} - added)

    return publishing


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


def test_the_live_space_gets_the_app_and_nothing_private(publish, tmp_path):
    for name in ("playground", "assets", "grammars", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("app.py", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    needed = {
        file.relative_to(tmp_path).as_posix()
        for file in tmp_path.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    write(tmp_path, ".venv/lib/app.py", "node_modules/a/README.md", ".env", "cases.csv", "playground/__pycache__/a.pyc")
    sent = publish("deploying.md", [".gitattributes", "playground/gone.py", "app.py", "my-lessons/a.toml"])
    assert (sent.space["space_sdk"], sent.space["space_hardware"]) == ("gradio", "zero-a10g")
    assert sent.added == needed and sent.deleted == {"playground/gone.py"}


def test_the_static_space_gets_the_course_and_loses_the_last_one(publish, tmp_path):
    files = {"index.html", "README.md", "recorded-22222222/data/a.txt"}
    write(tmp_path, ".venv/lib/a.py", *(f"site/{name}" for name in files))
    sent = publish("course.md", [".gitattributes", "index.html", "recorded-11111111/data/b.txt"])
    assert sent.space["space_sdk"] == "static" and sent.added == files
    assert sent.deleted == {"recorded-11111111/data/b.txt"}


def test_pip_is_told_the_pythons_and_machines_that_torch_is_built_for(monkeypatch):
    pythons = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    assert list(pythons.filter(f"3.{minor}.0" for minor in range(9, 17))) == ["3.11.0", "3.12.0", "3.13.0", "3.14.0"]

    def update_on(platforms):
        monkeypatch.setattr(tags, "platform_tags", lambda: platforms)
        runpy.run_path(str(ROOT / "hatch_build.py"))["Machines"](str(ROOT), {}).update(metadata := {})
        return metadata

    assert update_on(list(tags.mac_platforms((15, 0), "arm64"))) == update_on(["win_amd64"]) != {}
    for platforms in (list(tags.mac_platforms((15, 0), "x86_64")), ["win_arm64"], ["musllinux_1_2_x86_64"]):
        with pytest.raises(SystemExit, match=r"cannot be installed on .* such as an Intel Mac"):
            update_on(platforms)

"""Runs each page's examples in order: Python as it is, and `marl` commands with a tiny budget."""

import importlib
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from marl_baselines.cli import main
from marl_baselines.config import ALGORITHMS, config_class

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("packages/**/*.md")),
]
TINY = {"warmup_steps": 50, "envs": 10, "batch_size": 16, "threads": 1}
TINY |= {"eval_episodes": 5, "final_episodes": 5}


def budget(words):
    if words[0] == "reproduce":
        return ["--scale=smoke"]
    if words[0] != "train":
        return []
    usual = {option.name: option.default for option in fields(config_class(words[1]))}
    tiny = TINY | {"rollout": 2, "minibatches": 2}
    small = {name: x for name, x in tiny.items() if usual.get(name, 1) != 1}
    return [f"--{name}={value}" for name, value in small.items()]


def shrunk(text):
    return re.sub(r"(steps[ =]+)(\d)e\d", r"\g<1>\g<2>e2", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_links_to_what_exists_and_its_examples_run(page, tmp_path, monkeypatch):
    text, names = page.read_text(), {}
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for kind, file, code in re.findall(r"```(\w+)(?: title=(\S+))?\n(.*?)```", text, re.DOTALL):
        if kind == "toml":
            Path(file).write_text("".join(f"{k} = {v}\n" for k, v in TINY.items()) + shrunk(code))
        elif file:
            assert len(code.splitlines()) <= 80
            Path(file).write_text(code)
            importlib.invalidate_caches()
        elif kind == "python":
            exec(code, names)
        elif kind == "sh":
            for line in re.findall(r"^marl (.*)", shrunk(code), re.MULTILINE):
                words = shlex.split(line, comments=True)
                main(words + budget(words))


def test_the_readme_names_every_algorithm():
    assert set(ALGORITHMS) <= set(re.findall(r"`([\w-]+)`", (ROOT / "README.md").read_text()))

"""What training shows in a script, at a prompt and in a notebook, and what it advises when it stops."""

import builtins
import signal
import sys
from types import SimpleNamespace

import pytest
from training_helpers import TINY

from dasolus.envs import InputError
from dasolus.training import Interrupted, exploit, load_config, read_metrics, resume, sweep, train

QUICK = load_config("das", [*TINY, "total_steps=512", "evaluation.exploitability=false"])


@pytest.fixture
def cell(monkeypatch):
    """Stands in for a Jupyter kernel. It lists the cell's outputs, each with all that it has shown."""
    outputs = []

    def display(shown, display_id):
        outputs.append(versions := [])
        handle = SimpleNamespace(update=lambda shown: versions.append(shown._repr_mimebundle_([], [])["text/html"]))
        handle.update(shown)
        return handle

    monkeypatch.setattr(builtins, "get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    return outputs


def test_a_script_is_quiet_unless_it_asks(tmp_path, capsys):
    run = train(QUICK, out=tmp_path)
    assert capsys.readouterr() == ("", "")
    resume(run, {"total_steps": 768}, progress=True)
    output, errors = capsys.readouterr()
    assert not output and "768 steps: " in errors and "against random" in errors and "100%" in errors
    with pytest.raises(InputError, match="progress must be True, False or None"):
        resume(run, progress="saved.progress")


@pytest.mark.parametrize(("has_prompt", "is_terminal"), [(True, True), (True, False), (False, True)])
def test_a_prompt_in_a_terminal_shows_it(has_prompt, is_terminal, tmp_path, capsys, monkeypatch):
    if has_prompt:
        monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    train(QUICK, out=tmp_path)
    assert ("512 steps" in capsys.readouterr().err) == (has_prompt and is_terminal)


def test_a_notebook_gets_one_output_with_the_latest_evaluations(cell, tmp_path, capsys):
    def agent(view):
        return int(view["action_mask"].argmax())

    agent.name = "a<b>"
    given = {"total_steps": 12 * 256, "evaluation": {"every_steps": 1, "against": agent}}
    run = train(QUICK, given, tmp_path / "shown")
    [versions] = cell
    assert versions[-1].count("against a&lt;b&gt; (object)") == 10 and "3,072 steps: " in versions[-1]
    assert "100%" in versions[-1] and len(versions) <= 3 + 2 * (read_metrics(run)[-1]["seconds"] + 0.5)
    train(QUICK, out=tmp_path / "quiet", progress=False)
    assert len(cell) == 1 and capsys.readouterr() == ("", "")


def test_exploit_has_one_display_for_its_runs_and_its_matches(cell, tmp_path):
    exploit("xen", [*TINY, "total_steps=256"], tmp_path, games=2, responders="trained")
    [versions] = cell
    assert all(label in "".join(versions) for label in ("das as player_0", "das as player_1", "Measuring trained"))


def interrupt(*_):
    signal.raise_signal(signal.SIGINT)


def test_a_stopped_call_advises_a_call_that_works(tmp_path):
    with pytest.raises(Interrupted) as stop:
        train(QUICK, out=tmp_path / "it's", on_update=interrupt)
    [note] = stop.value.__notes__
    assert read_metrics(eval(note.removeprefix("To continue: ")))[-1]["steps"] == 512
    with pytest.raises(InputError, match=r"continue it with resume\(.*\), or choose another out=$"):
        train(QUICK, out=tmp_path / "it's")
    with pytest.raises(Interrupted) as stop:
        exploit("xen", TINY, tmp_path / "x", games=2, responders="trained", on_update=interrupt)
    assert stop.value.__notes__ == [f"To continue, repeat the call with out={str(tmp_path / 'x')!r}"]


def test_a_sweep_in_a_notebook_has_one_bar_for_all_its_runs(cell, tmp_path):
    settings = {"total_steps": 512, "evaluation": {"against": [{"xen": 1, "faa": 3}], "exploitability": False}}
    result = sweep(QUICK.as_stored(), settings, tmp_path, seeds=[0], vary={"ppo.clip": [0.1, 0.2]})
    [versions] = cell
    assert "2 of 2 runs" in versions[-1] and versions[-1].count("Finished") == 2
    assert result.figure_names == ["score/{xen: 1, faa: 3}"] and len(result.comparisons) == 1

"""Training and league configs, and overrides, in the forms that people write."""

import os
import threading
from typing import Annotated

import pytest
import typer
from training_helpers import TINY, same_weights
from typer.testing import CliRunner

from dasolus.cli.arguments import whole_number
from dasolus.core.files import write_atomically
from dasolus.core.yaml_files import dump_yaml, parse_yaml
from dasolus.envs import InputError
from dasolus.evaluation import run_league
from dasolus.training import load_config, train

CLEAN = "extends: das\ngame_options:\n  tribe: blood\ntotal_steps: 1000000\nseed: 10\nppo:\n  learning_rate: 0.0003\n"
LEAGUE = "seed: 10\ncity: blood\nplayers:\n  - {agent: xen, name: '007', count: 2}\n  - agent: jun_pyo\n    name: Éa\n"


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="my cönfig.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return to_file


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.title(),
        CLEAN.upper().replace("_", "-"),
        CLEAN.replace("seed: 10", "seed: 010"),
        CLEAN.replace("1000000", "'1_000_000'").replace("0.0003", ".3E-3"),
        CLEAN.replace("1000000", "1.0e+6"),
        CLEAN + "network:\n  # width: 8\npast:\n",
        f"---\n{CLEAN}...\n",
        CLEAN.replace(": ", ":\t").replace("\n", "\t# why\n\t\n"),
    ],
)
def test_other_spellings_of_a_training_config_mean_the_same(content, write):
    assert load_config(write(content)).resolved() == load_config(write(CLEAN)).resolved()


@pytest.mark.parametrize(
    "overrides",
    [
        ["game_options.tribe=Blood", "total_steps=1e6", "seed=10", "learner.learning_rate=3e-4"],
        ["Game-Options.TRIBE=blood", "total-steps=1_000_000", "seed=010", "LEARNER.learning_rate = 3E-4"],
    ],
)
def test_overrides_mean_what_the_file_does(overrides, write):
    assert load_config("Das", overrides).resolved() == load_config(write(CLEAN)).resolved()


@pytest.mark.parametrize(
    "content",
    [
        LEAGUE.replace("\n", " # why\r\n").encode("utf-8-sig"),
        LEAGUE.encode("utf-16"),
        LEAGUE.replace("'007'", "007").replace("10", "1e1"),
        LEAGUE.replace("blood", "Blood").replace("jun_pyo", "Jun-Pyo").replace("players", "Players"),
    ],
)
def test_other_spellings_of_a_league_play_the_same(content, write):
    def played(text):
        return str(run_league(write(text))).replace("Jun-Pyo", "jun_pyo")

    assert played(content) == played(LEAGUE)


@pytest.mark.parametrize(
    ("text", "number"),
    [("1e6", 10**6), ("2.5E3", 2500), ("1_000", 1000), ("1.55e1", None), ("1e999", None), ("x", None)],
)
def test_an_option_takes_a_whole_number_in_any_usual_form(text, number):
    app, seen = typer.Typer(), []

    @app.command()
    def count(games: Annotated[int, typer.Option(parser=whole_number)] = 1):
        seen.append(games)

    assert CliRunner().invoke(app, ["--games", text]).exit_code == (0 if number else 2)
    assert seen == ([number] if number else [])


def test_the_case_of_an_opponents_name_changes_no_weight(tmp_path):
    spellings = {"clean": "self,past,jun_pyo", "other": "Self, PAST, Jun-Pyo"}
    settings = [*TINY, "game_options.series=match"]
    runs = [train("das", [*settings, f"opponents={names}"], tmp_path / key) for key, names in spellings.items()]
    assert same_weights(*runs)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "  epochs: 0\n", r"cönfig\.yaml, line 8: ppo\.epochs: .* from 1 to 100, not 0"),
        (CLEAN + "  clipp: 1\n", "line 8: ppo: unknown key 'clipp'. Did you mean 'clip'"),
        (CLEAN.replace("blood", "blod"), "tribe: must be 'gold', 'tears', 'life' or 'blood', not 'blod'"),
        (CLEAN + "Seed: 1\n", "line 8: the key 'Seed' is given twice, first on line 5"),
        (CLEAN.replace("1000000", "1,000,000"), "line 4: total_steps: it must be a whole number"),
        (CLEAN.replace("1000000", "1:30"), "line 4: total_steps: it must be a whole number"),
        (CLEAN.replace("1000000", ""), "line 4: total_steps: it must be a whole number"),
        (CLEAN.replace("  tribe", "\ttribe"), "line 3: .* spaces, not tabs"),
        (CLEAN.replace("extends: ", "extends:\xa0"), "Line 1 has a no-break space"),
        (CLEAN.replace("das", "dass"), "line 1: extends: unknown config 'dass'. Did you mean 'das'"),
        ((CLEAN + "# café\n").encode("cp1252"), "Save it as UTF-8"),
        ("game: !!bool das", "malformed value"),
        ("game: !!timestamp das", "malformed value"),
        ("game: das\n7: 1", "line 2: unknown key '7'"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_mistake_gets_its_line_and_what_is_allowed(content, message, write):
    with pytest.raises(InputError, match=message):
        load_config(write(content))


def test_a_mistake_is_placed_in_the_file_or_the_override_that_made_it(write):
    write("game: das\nseed: -1\n", "base.yaml")
    path = write("extends: base.yaml\n\nthreads: 0\n")
    with pytest.raises(InputError, match=r"base\.yaml, line 2: seed: .*cönfig\.yaml, line 3: threads"):
        load_config(path)
    with pytest.raises(InputError, match=r"cönfig\.yaml: seed: [^;]* not -2$"):
        load_config(path, ["seed=-2", "threads=1"])


def test_a_league_with_many_mistakes_names_the_first_few(write):
    with pytest.raises(InputError, match=r"line 2: players\.0\.count: .*line 6: players\.4\.count[^;]*; and 95 more$"):
        run_league(write("players:\n" + "  - {agent: xen, count: 0}\n" * 100))


@pytest.mark.parametrize(
    ("override", "message"),
    [("ppo..epochs=1", "KEY=VALUE"), ("network.options" + ".a" * 5000 + "=1", "20 levels"), ("seed=[", "of seed")],
    ids=lambda value: value[:20],
)
def test_a_malformed_override_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        load_config("das", [override])


def test_typing_one_import_path_is_no_consent_to_a_shorter_one(write):
    with pytest.raises(InputError, match="'mine:agent', which runs code"):
        load_config(write("game: das\nopponents: ['mine:agent']"), ["evaluation.against=not_mine:agent2"])


def test_a_stored_config_keeps_text_that_looks_like_something_else():
    values = {"texts": ["1e6", "010", "1_0", "no", "2024-01-01", "é"], "numbers": [1e-7, 1e22, 10, -0.5]}
    assert parse_yaml(dump_yaml(values), "it") == values


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_an_output_that_is_a_link_or_a_pipe_is_written_through(tmp_path):
    link, pipe, received = tmp_path / "link", tmp_path / "pipe", []
    link.symlink_to("target")
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    for path in (link, pipe):
        write_atomically(path, "text")
    reader.join(10)
    assert link.is_symlink() and pipe.is_fifo() and [(tmp_path / "target").read_text()] == received == ["text"]

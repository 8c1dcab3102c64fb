"""Text stays as it was written, and a number that can be read in two ways is refused."""

import json
import shutil
from pathlib import Path
from typing import Literal

import pytest
from pydantic import PositiveInt
from training_helpers import TINY, same_weights

from dasolus.core.config_files import with_overrides
from dasolus.envs import InputError
from dasolus.evaluation import run_league
from dasolus.training import Settings, load_config, resume, train
from dasolus.training.config import plain_value

TEXTS = ["1.10", "2024_01", "No", "off", "1e3", "0x1F", "+7", "100.000", ".inf"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def to_file(text, name="my.yaml"):
        Path(name).write_text(text)
        return name

    return to_file


def names(league):
    return {player["name"] for player in league["players"]}


def test_a_league_keeps_its_names(write):
    entries = [f"{{agent: xen, name: {text}}}" for text in TEXTS]
    assert names(run_league(write(f"players: [{', '.join(entries)}]"))) == set(TEXTS)
    assert names(run_league("tournament", f"players=[{entries[0]}, {entries[2]}]")) == {"1.10", "No"}


def test_an_emoji_that_json_escaped_is_one_character(write):
    league = {"players": [{"agent": "xen", "name": name} for name in ("🎲", "a 🀄 é")]}
    assert names(run_league(write(json.dumps(league)))) == {"🎲", "a 🀄 é"}
    with pytest.raises(InputError, match="line 2: it has half of a surrogate pair"):
        run_league(write('seed: 1\nplayers: ["\\ud83c", xen]'))


@pytest.mark.parametrize("text", TEXTS)
def test_a_setting_that_takes_text_keeps_the_spelling(text, write):
    write("game: das\nseed: 7", text)
    config = load_config(write(f"extends: {text}\nstart_from: {text}\nevaluation: {{against: [{text}]}}"))
    assert (config.seed, config.start_from, config.evaluation.against) == (7, text, (text,))
    assert load_config("das", [f"seats.host.start_from={text}"]).seat_settings()[0].start_from == text
    for form in ("{}", "[{}]", "{{{}: 1}}"):
        config = load_config("das", [f"opponents={form.format(text)}", f"evaluation.against={text}"])
        assert (config.opponents, config.evaluation.against) == ({text: 1}, (text,))


def test_a_run_folder_named_like_a_number_is_found(write):
    first = train("das", [*TINY, "total_steps=1"], "1.10")
    shutil.copytree(first, "No")
    settings = [*TINY, "total_steps=1", "start_from=1.10", "opponents=[No, 1.10]", "learner.learning_rate=0"]
    assert same_weights(resume(train("das", settings, "second"), ["total_steps=300"]), first)
    assert names(run_league(write("players: [1.10, {agent: No}]"))) == {"1.10", "No"}


def test_free_form_options_get_values_under_keys_that_are_text(write):
    lines = "game: das\nnetwork: {options: {a: 1.000, 1.10: [no, 1_0, '7', {on: &n 3e-4, *n : ~}]}}"
    wanted = {"a": 1.0, "1.10": [False, 10, "7", {"on": 0.0003, "3e-4": None}]}
    assert repr(load_config(write(lines)).network.options) == repr(wanted)
    assert load_config("das", ["callbacks=off"]).callbacks == ()


def test_a_users_settings_are_read_by_their_types():
    class Mine(Settings):
        label: str = ""
        folder: Path | None = None
        mode: Literal["on", "off", 2] = "on"
        pair: tuple[str, float] = ("", 0)
        size: PositiveInt | str = 1

    def read(*overrides):
        return Mine.parse(with_overrides({}, overrides), "mine")

    found = read("label=1.10", "folder=2024_01", "mode=off", "pair=[1.10, 1.10]", "size=1e3")
    assert list(dict(found).values()) == ["1.10", Path("2024_01"), "off", ("1.10", 1.1), 1000]
    assert type(found.label) is str and read("mode=2").mode == 2
    with pytest.raises(InputError, match=r"size: 100\.000 is ambiguous"):
        read("size=100.000")


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("total_steps: 100.000", "total_steps"),
        ("total_steps: '100.000'", "total_steps"),
        ("total_steps: 1000.000", "total_steps"),
        ("ppo: {num_envs: 1.024}", "ppo.num_envs"),
        ("game_options: {seals: [1.000, 0]}", "game_options.seals"),
        ("game_mix: [{options: {seals: [1.000, 0]}}]", "game_mix"),
        ("seats: {host: {learner: {minibatch_size: 4.000}}}", "seats"),
    ],
)
def test_a_whole_number_with_three_decimals_is_refused(line, key, write):
    with pytest.raises(InputError, match=rf"line 2: {key}: [\d.]+ is ambiguous"):
        load_config(write(f"game: das\n{line}"))


@pytest.mark.parametrize(
    "command",
    [
        "train das total_steps=1.000",
        "league ten_years years=1.000",
        "evaluate xen --games 1.000",
        "evaluate greedy -o turn_limit=1.000",
        "exploit xen --steps 1.000",
    ],
)
def test_the_commands_refuse_it_too(command, dasolus):
    status, _, errors = dasolus(*command.split())
    assert status == 2 and "1.000 is ambiguous" in errors and "1000 or 1" in errors


def test_a_number_with_one_meaning_is_taken():
    config = load_config("das", ["total_steps=1.000e3", "seed=0.000", "threads=2.0", "learner.gamma=1.000"])
    assert (config.total_steps, config.seed, config.threads, config.learner.gamma) == (1000, 0, 2, 1)


def test_a_value_is_made_plain_as_its_setting_reads_it():
    def plain(key, text):
        return repr(plain_value(key, with_overrides({}, [f"it={text}"])["it"]))

    assert plain("Start-From", "1.10") == "'1.10'" and plain("learner.learning_rate", "1e-2") == "0.01"
    assert plain("evaluation", "{against: [1.10], games: 1_0}") == "{'against': ['1.10'], 'games': 10}"
    assert plain("opponents.xen", "1.10") == plain("network.options.a", "1.10") == "1.1"
    for key in ("total_steps", "learner.num_envs", "game_options.turn_limit", "seats.host.learner.epochs"):
        with pytest.raises(InputError, match="ambiguous"):
            plain(key, "1.000")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("extends:", "line 2: extends is empty"),
        ("extends: [das, das_ris]", r"line 2: extends is \['das', 'das_ris'\]: name one"),
        ("game_options:\n  glas: yes\n  stops: 11", "line 4: game_options.stops: .* from 0 to 10"),
        ("game_options:\n  glass: yes", "line 3: game_options: unknown key 'glass'. Did you mean 'glas'"),
        ("evaluation:\n  games: 7", "line 3: evaluation.games: .*must be even"),
        ("network: {name: flatt}", "line 2: network: .*Did you mean 'flat'"),
        ("opponents: {self+honest: 1}", r"line 2: opponents: 'self\+honest': self and past take no talk modifiers"),
        ("opponents: [greedy, Past+bluffer]", "take no talk modifiers"),
        ("opponents: [greedy, self, greedy]", "'greedy' is listed 2 times"),
        ("opponents:\n  - greedy: 2", "line 2: opponents: a list holds only names"),
    ],
)
def test_a_mistake_has_its_line_and_its_cause(lines, message, write):
    with pytest.raises(InputError, match=message):
        load_config(write(f"game: dubh_solus\n{lines}"))

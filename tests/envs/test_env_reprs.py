"""What the envs' objects show at the prompt."""

from dasolus.envs import das_v0, dubh_solus_v0


def test_batches_states_and_histories_show_one_line():
    games = dubh_solus_v0.batch(2000, scenario="small", lie_cost=0.5)
    assert repr(games.reset()) == "<Step of 2,000 games of dubh_solus_v0, 0 done>"
    assert repr(games) == "<Batch of 2,000 games of dubh_solus_v0(scenario='small', lie_cost=0.5)>"
    env = das_v0.env(patrons=False)
    env.reset(seed=0)
    assert repr(env.clone_state()) == "<GameState of das_v0(patrons=False): player_0 to act>"
    env.step(3)
    env.step(3)
    assert repr(env.clone_state()).endswith(f"over, with returns {list(env.rewards.values())}>")
    assert repr(env.history(0)[1]) == "Moment(player='player_0', action=3, observation=<38 numbers>)"


def test_a_layout_shows_its_fields():
    layout = das_v0.OBSERVATION
    assert layout.tables[0].rows[2][:4] == ("patrons", "4:14", (2, 5), "0 to 1")
    assert all(name in repr(layout) and f">{name}</td>" in layout._repr_html_() for name in layout)

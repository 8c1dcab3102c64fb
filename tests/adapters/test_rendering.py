"""Pictures, videos and replays from the Gymnasium and SB3 envs."""

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest

from dasolus.adapters.sb3 import NativeVecEnv
from dasolus.envs import Replay

both_games = pytest.mark.parametrize(
    ("env_id", "options"), [("dasolus/Das-v0", {"series": "match"}), ("dasolus/DubhSolus-v0", {"turn_limit": 2})]
)


def play(env):
    """The number of steps, and the last reward."""
    (_, info), over, steps = env.reset(seed=0), False, 0
    while not over:
        _, reward, over, _, info = env.step(info["action_mask"].argmax())
        steps += 1
    return steps, reward


@both_games
def test_the_video_wrapper_records_a_game(env_id, options, tmp_path):
    env = gymnasium.make(env_id, render_mode="rgb_array", **options)
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"), episode_trigger=lambda _: True)
    steps, _ = play(env)
    last = env.render()
    env.close()
    (video,) = (tmp_path / "videos").glob("*.mp4")
    description, *frames = imageio_ffmpeg.read_frames(str(video))
    assert (description["size"], len(frames)) == ((960, 672), steps + 1)
    assert np.abs(np.frombuffer(frames[-1], np.uint8) - last.ravel().astype(int)).mean() < 5


@both_games
@pytest.mark.parametrize("seat", [0, 1])
def test_the_learners_view_is_drawn_and_its_game_replays(env_id, options, seat):
    env = gymnasium.make(env_id, render_mode="svg", seat=seat, **options)
    _, reward = play(env)
    replay = Replay.from_json(env.get_wrapper_attr("replay")().to_json())
    assert (replay.players[seat], replay.players[1 - seat], replay.outcome[seat]) == ("learner", "random", reward)
    assert env.render() == env.unwrapped._repr_svg_() == replay.final_state.svg(seat)


def test_vector_envs_draw_each_game_and_everything_only_when_asked():
    envs = gymnasium.make_vec("dasolus/DubhSolus-v0", 2, render_mode="svg", render_view="all")
    envs.reset(seed=0)
    assert ["everything shown" in picture for picture in envs.render()] == [True, True]
    games = NativeVecEnv("dubh_solus", 2, seed=0, render_mode="rgb_array")
    games.reset()
    first, second = games.get_images()
    assert np.array_equal(games.render(), first) and not np.array_equal(first, second)

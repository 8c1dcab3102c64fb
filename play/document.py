"""All that the page is told about the game."""

from typing import Any

from ..core.graphics.vector import to_svg
from ..core.jit import Array
from ..envs.game import Game
from .sitting import Sitting

_LOG_LINES = 400


def document(sitting: Sitting) -> dict[str, Any]:
    session = sitting.session
    guide, view = session.guide, session.view
    review = guide.review(view)
    return {
        "version": sitting.version,
        "number": sitting.games,
        "game": session.game.name,
        "title": session.game.title,
        "seat": session.game.seat_names[session.seat],
        "seat_in_a_sentence": guide.seat_phrases[session.seat],
        "other_seat": session.game.seat_names[1 - session.seat],
        "opponent": session.opponent,
        **_pictures(session.game, view["observation"]),
        "answer": session.answer,
        "prompt": guide.prompt(view),
        "over": session.over,
        "choices": guide.choices(view) if session.to_act else None,
        "review": review and {"heading": review.heading, **_pictures(session.game, review.observation)},
        "finished": [{"seat": game.seat, "result": game.result} for game in sitting.finished],
        "log": session.log[-_LOG_LINES:],
        "logged": len(session.log),
        "lessons": [
            guide.lessons[key]._asdict() | {"new": index >= session.old_lessons}
            for index, key in enumerate(session.lessons)
        ],
        "rules": [lesson._asdict() for lesson in guide.lessons.values()],
    }


def _pictures(game: Game, observation: Array) -> dict[str, Any]:
    return {"picture": to_svg(game.scene(observation)), "parts": list(map(to_svg, game.scene_parts(observation)))}

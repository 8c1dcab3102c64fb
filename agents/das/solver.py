"""Equilibria and best responses for one game of Das, die and wild choices included."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core.jit import Array
from ...envs.das.game import DasOptions
from ...envs.das.rules import COLUMNS, GUEST, HOST, LAYOUTS, NONE, facing
from .strategy import NUM_LAYOUTS, TIE, Strategy, best, best_column, patron_columns, payoffs, sights

_FACES = COLUMNS + 1
_REVERSED = (LAYOUTS[:, None, ::-1] == LAYOUTS).all(axis=2).argmax(axis=1)


class Evaluated(NamedTuple):
    """One seat's strategy, and what it earns."""

    strategy: Strategy
    patron_values: Array  # [own patron, opposing patron]
    value: float


@cache
def equilibrium(options: DasOptions) -> tuple[Evaluated, Evaluated]:
    """Return the host's and the guest's side of an equilibrium."""
    leader = GUEST if options.seals[GUEST] >= options.seals[HOST] else HOST
    # Only the lead counts, and the Tears tribe only renames the columns, so many options share one solution.
    essentials = {
        "seals": (0, abs(options.seals[HOST] - options.seals[GUEST])),
        "tribe": options.tribe.replace("tears", "gold"),
    }
    values, following, leading = _solve_patron_pairs(options.model_copy(update=essentials))
    host_values = values if leader == GUEST else -values.T
    host_layouts, guest_layouts = (following, leading) if leader == GUEST else (leading, following)
    guest_wild = _choose_wild(options, GUEST, -host_values.T, None)
    host_wild = _choose_wild(options, HOST, host_values, guest_wild)
    value = _value(options, HOST, host_values, host_wild, guest_wild)
    return (
        Evaluated(Strategy(host_wild, host_layouts), host_values, value),
        Evaluated(Strategy(guest_wild, guest_layouts), -host_values.T, -value),
    )


@cache
def _solve_patron_pairs(options: DasOptions) -> tuple[Array, Array, Array]:
    """Return the host's values, its layouts and the guest's, by patrons. Any seal lead must be the guest's."""
    columns, seen = patron_columns(options), sights(options, GUEST)
    count, mirrored_sight = len(columns), seen.index_of(seen.tiles[:, ::-1])
    values = np.zeros((count, count))
    following = np.zeros((count, count, 1, NUM_LAYOUTS))
    leading = np.zeros((count, count, len(seen.tiles), NUM_LAYOUTS))
    for own, opposing in np.ndindex(count, count):
        mirror = facing(own), facing(opposing)
        # Reversing both players' columns changes nothing, which halves the work.
        if columns[own] != NONE and mirror < (own, opposing):
            values[own, opposing] = values[mirror]
            following[own, opposing] = following[mirror][:, _REVERSED]
            leading[opposing, own] = leading[mirror[::-1]][mirrored_sight][:, _REVERSED]
        else:
            table = payoffs(options, columns[own], columns[opposing])
            values[own, opposing], following[own, opposing, 0], leading[opposing, own] = _solve(table, seen.probs)
    return values, following, leading


def _solve(table: Array, sight_probs: Array) -> tuple[float, Array, Array]:
    """Return the value and the mix of the player who lays first, and the other's mix at each sight.

    The first maximises the sum over sights of the least that any answer to that sight leaves it. The
    answers are the dual solution.
    """
    from scipy import optimize, sparse  # They are slow to import.

    # Each sight's probability goes into the objective, so that a rare sight is still solved precisely.
    weights, fits = sight_probs.max(axis=1), sight_probs > 0
    fits[weights == 0] = True
    earned = sparse.vstack([sparse.csr_array(table.T * fitting) for fitting in fits])
    promised = sparse.kron(sparse.eye_array(len(fits)), np.ones((NUM_LAYOUTS, 1)))
    limits: Any = sparse.hstack([-earned, promised])  # SciPy's stubs allow only dense matrices.
    result = optimize.linprog(
        np.append(np.zeros(NUM_LAYOUTS), -weights),
        A_ub=limits,
        b_ub=np.zeros(len(fits) * NUM_LAYOUTS),
        A_eq=np.append(np.ones(NUM_LAYOUTS), np.zeros(len(fits)))[None],
        b_eq=[1.0],
        bounds=[(0, None)] * NUM_LAYOUTS + [(None, None)] * len(fits),
    )
    if result.x is None or result.fun is None:
        raise RuntimeError(f"the linear program failed: {result.message}")
    answers = -result.ineqlin.marginals.reshape(len(fits), NUM_LAYOUTS)
    # A sight too rare to register in the dual gets a best answer to every layout that fits it.
    negligible = answers.max(axis=1) <= TIE
    answers[negligible] = best(-(fits[negligible] @ table))
    return -result.fun, _normalised(result.x[:NUM_LAYOUTS]), _normalised(answers)


def _normalised(weights: Array) -> Array:
    kept = np.where(weights > TIE * weights.max(axis=-1, keepdims=True), weights, 0)
    return kept / kept.sum(axis=-1, keepdims=True)


def _layout_values(options: DasOptions, seat: int, opposing: Strategy) -> Array:
    """Return each layout's counterfactual value, by [own patron, opposing patron, sight, layout]."""
    columns, own_sights, opposing_sights = patron_columns(options), sights(options, seat), sights(options, 1 - seat)
    values = np.zeros((len(columns), len(columns), len(own_sights.tiles), NUM_LAYOUTS))
    for own, other in np.ndindex(len(columns), len(columns)):
        # [own layout, opposing layout]. Only a seal leader's choice depends on the first.
        replies = opposing_sights.probs.T @ opposing.layouts[other, own]
        values[own, other] = own_sights.probs @ (payoffs(options, columns[own], columns[other]) * replies).T
    return values


def respond(options: DasOptions, seat: int, opposing: Strategy) -> Evaluated:
    """Return a best response from `seat`. It mixes evenly among equally good layouts."""
    values, probs = _layout_values(options, seat, opposing), sights(options, seat).probs
    reach = opposing.layouts.swapaxes(0, 1)[:, :, 0] @ probs.T
    layouts = best(values / np.where(reach > 0, reach, 1)[..., None])
    columns = patron_columns(options)
    # Against this opponent some sights never occur. Against another they can, so they get a sensible answer.
    for own, other in np.ndindex(len(columns), len(columns)):
        unreached = reach[own, other] == 0
        table = payoffs(options, columns[own], columns[other])
        layouts[own, other, unreached] = best((probs[unreached] > 0) @ table.T)
    patron_values = (values * layouts).sum(axis=(2, 3))
    wild = _choose_wild(options, seat, patron_values, opposing.wild)
    return Evaluated(Strategy(wild, layouts), patron_values, _value(options, seat, patron_values, wild, opposing.wild))


def expected_return(options: DasOptions, seat: int, own: Strategy, opposing: Strategy) -> float:
    patron_values = (_layout_values(options, seat, opposing) * own.layouts).sum(axis=(2, 3))
    return _value(options, seat, patron_values, own.wild, opposing.wild)


def _patron_probs(wild: Array) -> Array:
    return (1 + wild) / _FACES


def _choose_wild(options: DasOptions, seat: int, patron_values: Array, opposing_wild: Array | None) -> Array:
    if not options.patrons:
        return np.full((1, COLUMNS), 1 / COLUMNS)
    if seat == GUEST or opposing_wild is None:
        return best_column(patron_values.T)
    return np.tile(best_column((patron_values * _patron_probs(opposing_wild)).sum(axis=1)), (COLUMNS, 1))


def _value(options: DasOptions, seat: int, patron_values: Array, own_wild: Array, opposing_wild: Array) -> float:
    if not options.patrons:
        return float(patron_values[0, 0])
    host_wild, guest_wild = (own_wild, opposing_wild) if seat == HOST else (opposing_wild, own_wild)
    pairs = _patron_probs(host_wild[0])[:, None] * _patron_probs(guest_wild)
    return float((patron_values * (pairs if seat == HOST else pairs.T)).sum())

from ..base import Entry, RandomAgent
from .greedy import Greedy

ROSTER = {"random": Entry(RandomAgent, "Any legal action, with equal chance."), "greedy": Entry(Greedy, "x")}

# MOVED
from ..scene import Point, Paint, Polygon, Circle, Box, Text, Tagged, Shape, Scene, line, placed, arc, star  # noqa

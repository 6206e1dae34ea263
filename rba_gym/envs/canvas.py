"""Flat drawing in world coordinates. It needs no display and no OpenGL."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from rba_gym.arrays import Array

Colour = tuple[int, int, int]
_OVERSAMPLING = 2


class Canvas:
    """An image of `size` pixels that shows `span` metres across, around `centre`."""

    def __init__(
        self, size: tuple[int, int], centre: tuple[float, float], span: float, background: Colour
    ) -> None:
        width, height = (_OVERSAMPLING * pixels for pixels in size)
        self._image = Image.new("RGB", (width, height), background)
        self._pen = ImageDraw.Draw(self._image)
        self._zoom = width / span
        self._centre, self._middle = np.array(centre), np.array([width, height]) / 2

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        self._pen.polygon(self._pixels(points), colour)

    def box(self, centre: ArrayLike, half: ArrayLike, colour: Colour, angle: float = 0.0) -> None:
        corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * np.asarray(half)
        cos, sin = np.cos(angle), np.sin(angle)
        self.polygon(corners @ np.array([[cos, sin], [-sin, cos]]) + np.asarray(centre), colour)

    def stroke(self, points: ArrayLike, radius: float, colour: Colour) -> None:
        """A line with round ends through [N, 2] points; a disc if there is one."""
        pixels, r = self._pixels(points), radius * self._zoom
        self._pen.line(pixels, colour, max(1, round(2 * r)))
        for x, y in pixels:
            self._pen.ellipse((x - r, y - r, x + r, y + r), colour)

    def frame(self) -> Array:
        """[height, width, 3] uint8."""
        return np.array(self._image.reduce(_OVERSAMPLING))

    def _pixels(self, points: ArrayLike) -> list[tuple[float, float]]:
        offsets = (np.reshape(points, (-1, 2)) - self._centre) * (self._zoom, -self._zoom)
        return [(x, y) for x, y in (offsets + self._middle).tolist()]

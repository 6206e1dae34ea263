"""A MuJoCo body built from one of the package's XML files."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import mujoco
import numpy as np

if TYPE_CHECKING:
    from rba_gym.envs.canvas import Canvas

STEP_SECONDS = 0.1
SKY, GROUND, MARK = (244, 246, 250), (196, 190, 180), (222, 120, 60)


class Physics:
    def __init__(self, name: str) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name(f"{name}.xml")))
        self.data = mujoco.MjData(self.model)
        self._substeps = round(STEP_SECONDS / self.model.opt.timestep)

    def place(self, positions: list[float], controls: list[float]) -> None:
        """Start at rest in a pose. From then on only actuators and contact move the body."""
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:], self.data.ctrl[:] = positions, controls
        self.data.act[:] = controls
        mujoco.mj_forward(self.model, self.data)

    def advance(self, controls: list[float]) -> None:
        self.data.ctrl[:] = controls
        mujoco.mj_step(self.model, self.data, self._substeps)
        mujoco.mj_kinematics(self.model, self.data)  # A step leaves positions one substep old.

    def sites(self) -> list[list[float]]:
        """The x, y and z of each site, in the order of the XML."""
        positions: list[list[float]] = self.data.site_xpos.tolist()
        return positions

    def draw(self, canvas: "Canvas", from_above: bool = False) -> None:
        """Draw the visible capsules, spheres and boxes, the farthest first."""
        model, data = self.model, self.data
        plane, depth = (
            ([0, 1], data.geom_xpos[:, 2]) if from_above else ([0, 2], -data.geom_xpos[:, 1])
        )
        for geom in np.argsort(depth, kind="stable"):
            red, green, blue, alpha = (int(255 * part) for part in model.geom_rgba[geom])
            centre, size = data.geom_xpos[geom, plane], model.geom_size[geom]
            axes, kind = data.geom_xmat[geom].reshape(3, 3)[plane], model.geom_type[geom]
            if alpha and kind == mujoco.mjtGeom.mjGEOM_BOX:
                canvas.box(centre, size[plane], (red, green, blue), math.atan2(*axes[::-1, 0]))
            elif alpha and kind != mujoco.mjtGeom.mjGEOM_PLANE:
                half = axes[:, 2] * size[1]
                canvas.stroke([centre - half, centre + half], size[0], (red, green, blue))


def two_link_angles(x: float, down: float, link: float) -> tuple[float, float]:
    """Joint angles that put the tip of two equal links `x` ahead of their root and `down` below.

    The first is from straight down, positive forward; the second folds the tip back.
    """
    fold = 2 * math.acos(min(math.hypot(x, down) / (2 * link), 1.0))
    return math.atan2(x, down) + fold / 2, -fold

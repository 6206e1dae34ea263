"""Shape an RL agent's behaviour by ranking clips instead of writing a reward."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rba_gym.envs import register_environments
from rba_gym.garbage import rarely_collected

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent as Agent
    from rba_gym.agents.evaluation import Truth as Truth
    from rba_gym.agents.evaluation import evaluate as evaluate
    from rba_gym.agents.evaluation import judge as judge
    from rba_gym.agents.growing import grow as grow
    from rba_gym.agents.preferences import train_on_preferences as train_on_preferences
    from rba_gym.agents.refining import refine as refine
    from rba_gym.agents.replay import relabel_replay_buffer as relabel_replay_buffer
    from rba_gym.agents.training import train as train
    from rba_gym.agents.trust import verdict as verdict
    from rba_gym.app.labelling import BrowserLabeller as BrowserLabeller
    from rba_gym.attributes.fitting import fit as fit
    from rba_gym.attributes.model import AttributeModel as AttributeModel
    from rba_gym.attributes.model import load as load
    from rba_gym.data.clips import Clip as Clip
    from rba_gym.data.clips import Clips as Clips
    from rba_gym.data.clips import Ending as Ending
    from rba_gym.data.collection import collect as collect
    from rba_gym.data.importers import import_clips as import_clips
    from rba_gym.data.labellers import SimulatedLabeller as SimulatedLabeller
    from rba_gym.data.labels import Labels as Labels
    from rba_gym.data.policies import Demonstrator as Demonstrator
    from rba_gym.progress import show_progress as show_progress
    from rba_gym.steering.behaviours import Library as Library
    from rba_gym.steering.session import Steering as Steering
    from rba_gym.sweeps.sweeping import sweep as sweep
    from rba_gym.wrappers.single import RBARewardWrapper as RBARewardWrapper
    from rba_gym.wrappers.stack import set_target as set_target
    from rba_gym.wrappers.vec_env import RBAVecEnvWrapper as RBAVecEnvWrapper
    from rba_gym.wrappers.vector import RBAVectorWrapper as RBAVectorWrapper

# Each name loads on first use, so that importing the package costs no torch, SB3 or SciPy.
_HOMES = {
    "Agent": "agents.agent",
    "AttributeModel": "attributes.model",
    "BrowserLabeller": "app.labelling",
    "Clip": "data.clips",
    "Clips": "data.clips",
    "Demonstrator": "data.policies",
    "Ending": "data.clips",
    "Labels": "data.labels",
    "Library": "steering.behaviours",
    "RBARewardWrapper": "wrappers.single",
    "RBAVecEnvWrapper": "wrappers.vec_env",
    "RBAVectorWrapper": "wrappers.vector",
    "SimulatedLabeller": "data.labellers",
    "Steering": "steering.session",
    "Truth": "agents.evaluation",
    "collect": "data.collection",
    "evaluate": "agents.evaluation",
    "fit": "attributes.fitting",
    "grow": "agents.growing",
    "import_clips": "data.importers",
    "judge": "agents.evaluation",
    "load": "attributes.model",
    "refine": "agents.refining",
    "relabel_replay_buffer": "agents.replay",
    "set_target": "wrappers.stack",
    "show_progress": "progress",
    "sweep": "sweeps.sweeping",
    "train": "agents.training",
    "train_on_preferences": "agents.preferences",
    "verdict": "agents.trust",
}
__all__ = [name for name, home in _HOMES.items() if not home.startswith("app.")]  # Needs an extra.


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rba_gym' has no attribute {name!r}")
    with rarely_collected():
        return getattr(import_module(f"rba_gym.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


register_environments()

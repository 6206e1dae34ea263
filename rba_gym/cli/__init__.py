"""The `rba-gym` command: a thin layer over the library."""

import os
import sys
import warnings

from gymnasium.error import Error as GymnasiumError
from gymnasium.error import NameNotFound

from rba_gym.cli import commands, interactive  # noqa: F401  Each adds its commands.
from rba_gym.cli.options import app
from rba_gym.garbage import rarely_collected
from rba_gym.progress import show_progress


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    sys.path.append(os.curdir)  # So that "my_module:MyEnv-v0" works as it does under `python`.
    try:
        with show_progress(), rarely_collected():
            app(prog_name="rba-gym")
    except NameNotFound as error:
        sys.exit(f"Error: {error} If your own module registers it, write its id as module:Name-v0.")
    except (ValueError, OSError, ModuleNotFoundError, GymnasiumError) as error:
        sys.exit(f"Error: {error}")

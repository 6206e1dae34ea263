"""Steering by typing, with a clip written for each round."""

from pathlib import Path

from rba_gym.cli.display import say
from rba_gym.data.layout import Layout
from rba_gym.data.traces import draw_traces
from rba_gym.data.video import Camera, own_frames
from rba_gym.steering.session import Steering
from rba_gym.storage import atomic_write

SESSION = "steering.rba"
_HELP = 'Say what to change ("much more {}", or in your own words), "undo", or "done".'


def steer_in_terminal(steering: Steering, camera: Camera, out: Path) -> None:
    say(_HELP.format(steering.model.attributes[0]))
    changed = True
    while True:
        if changed:
            if steering.history or (out / SESSION).exists():
                steering.save(out / SESSION)
            _show_round(steering, camera, out)
        try:
            line = input("> ").strip()
        except (EOFError, KeyboardInterrupt):
            break
        if line.lower() in ("done", "quit", "exit", "q"):
            break
        if asks_for_help := line.lower() in ("help", "?", ""):
            say(_HELP.format(steering.model.attributes[0]))
        changed = not asks_for_help and _act_on(steering, line)


def _show_round(steering: Steering, camera: Camera, out: Path) -> None:
    clip, number = steering.behaviour(), len(steering.history)
    layout = Layout(steering.model.inputs.observations.fields)
    video = camera.film(clip) or own_frames(clip, layout)
    path = out / f"round-{number}.{'webp' if video else 'svg'}"
    with atomic_write(path) as file:
        file.write(video or draw_traces(clip, layout))
    target = ", ".join(f"{name} {value:.2f}" for name, value in steering.target.items())
    say("\n".join([f"Round {number}: {target}. Watch {path}", *steering.notes]))
    if not video and not number:
        say(f"That is a plot, not a video. {camera.problem}")


def _act_on(steering: Steering, line: str) -> bool:
    """Whether the line changed anything."""
    try:
        if line.lower() == "undo":
            steering.undo()
            return True
        reply = steering.feedback(line)
    except (ValueError, ModuleNotFoundError) as error:
        say(str(error))
        return False
    say(reply.question or "; ".join(f"{name}: {x}" for name, x in reply.remarks.items()))
    return reply.question is None

"""Model-labelled phrases on which the parser is tuned. benchmarks/phrases.csv is kept apart."""

from pathlib import Path

import pytest

from rba_gym.recipes.schema import Recipe
from rba_gym.steering import language
from rba_gym.steering.language import Unclear, interpret

PHRASES = """
walker | take smaller steps and land much more gently | step_size less, softness much more
walker | longer stride | step_size more
walker | the steps are way too big | step_size much less
walker | don't stomp | softness more
walker | not so gently | softness less
walker | land a little harder | softness a bit less
walker | the landing is perfect, but reach further | softness ok, step_size more
walker | the step isn't long enough | step_size more
walker | step size is fine | step_size ok
walker | put the foot down more softly please | softness more
walker | don't step so far | step_size less
walker | no need to be so careful with the landing | softness less
walker | a bit shorter steps with a much softer landing | step_size a bit less, softness much more
walker | the foot slams down too hard | softness more
walker | keep the stride as it is | step_size ok
walker | that's a tiny step, I want a much bigger one | step_size much more
walker | stop tiptoeing | softness less
walker | wave your arms | ask
walker | make it blue | ask
walker | a bit more | ask
lane-change | turn more sharply | sharpness more
lane-change | that merge was too abrupt | sharpness less
lane-change | leave more room before you cut in | gap more
lane-change | you're cutting in far too close to the other car | gap much more
lane-change | smoother steering, and merge sooner | sharpness less, gap less
lane-change | don't wait so long to change lanes | gap less
lane-change | get further ahead first | gap more
lane-change | the distance is good but ease across more gradually | gap ok, sharpness less
lane-change | a slightly smaller gap | gap a bit less
lane-change | don't swerve like that | sharpness less
lane-change | cut across a lot harder | sharpness much more
lane-change | not enough space to the other car | gap more
lane-change | start the turn a touch later | gap a bit more
lane-change | I like the steering angle | sharpness ok
lane-change | don't cut the other driver off so closely | gap more
lane-change | use the turn signal | ask
lane-change | honk the horn | ask
manipulator | hurry up | speed more
manipulator | slow down a bit | speed a bit less
manipulator | hold it steadier | instability less
manipulator | stop shaking so much | instability less
manipulator | much less wobble, same speed | instability much less, speed ok
manipulator | it's too slow | speed more
manipulator | not fast enough | speed more
manipulator | keep it steady | instability less
manipulator | take your time | speed less
manipulator | it takes too long | speed more
manipulator | pick up the pace | speed more
manipulator | let the hand tremble a little more | instability a bit more
manipulator | the hand isn't stable enough | instability less
manipulator | faster and shakier | speed more, instability more
manipulator | cut the jitter way down | instability much less
manipulator | no need to rush | speed less
manipulator | use the other gripper | ask
manipulator | faster, no, slower | ask
snake | wider bends | bend_width more
snake | make the curves a lot narrower | bend_width much less
snake | bunch up tighter | compression more
snake | don't scrunch up so much | compression less
snake | stay more stretched out | compression less
snake | slither quicker | speed more
snake | the bends look right, just loosen the body slightly | bend_width ok, compression a bit less
snake | it's barely moving, speed it up | speed more
snake | swing out further to the sides | bend_width more
snake | hiss louder | ask
pendulum | swing much faster | speed much more
pendulum | use less torque | effort less
pendulum | go easier on the motor | effort less
pendulum | the motor is working too hard | effort less
pendulum | push harder but swing slower | effort more, speed less
pendulum | save energy | effort less
pendulum | it's spinning too quickly | speed less
pendulum | give it a bit more power | effort a bit more
pendulum | don't change the speed | speed ok
pendulum | make the rod longer | ask
half-cheetah | run way faster | speed much more
half-cheetah | too bouncy | bounce less
half-cheetah | keep the torso more level | bounce less
half-cheetah | less bobbing up and down | bounce less
half-cheetah | jump higher | bounce more
half-cheetah | that's fast enough, but it isn't springy enough | speed ok, bounce more
half-cheetah | don't run quite so fast | speed a bit less
half-cheetah | wag the tail | ask
half-cheetah | speed and bounce are both fine | speed ok, bounce ok
half-cheetah | tone down the hopping a little | bounce a bit less
half-cheetah | go faster without bouncing so much | speed more, bounce less
half-cheetah | nowhere near fast enough | speed much more
half-cheetah | a smoother ride at the same pace | bounce less, speed ok
half-cheetah | could you run a tiny bit slower? | speed a bit less
half-cheetah | lower the speed | speed less
half-cheetah | more spring in its step | bounce more
pendulum | crank up the torque | effort more
pendulum | far less force please | effort much less
pendulum | the swing is too sluggish | speed more
pendulum | happy with how hard it pushes | effort ok
snake | the body is too loose | compression more
snake | smaller curves, and don't squeeze so hard | bend_width less, compression less
snake | the curves are too wide | bend_width less
snake | the pace is just right | speed ok
lane-change | merge earlier | gap less
lane-change | too gentle, be more aggressive with the wheel | sharpness more
lane-change | the lane change is too jerky | sharpness less
lane-change | give the other car way more space | gap much more
walker | quieter footsteps | softness more
walker | cover more ground with the step | step_size more
walker | that landing was far too heavy | softness much more
manipulator | keep the hand still | instability less
manipulator | lift it more slowly and smoothly | speed less, instability less
manipulator | make it better | ask
"""


@pytest.mark.parametrize("line", PHRASES.strip().splitlines())
def test_phrases_are_read_or_asked_about(line):
    recipe, phrase, expected = line.split(" | ")
    attributes = Recipe.load(Path(__file__).parents[1] / "envs" / f"{recipe}.toml").attributes
    described = {name: attribute.description for name, attribute in attributes.items()}
    if expected == "ask":
        with pytest.raises(Unclear, match=r"\?"):
            interpret(phrase, described)
    else:
        assert interpret(phrase, described) == dict(x.split(" ", 1) for x in expected.split(", "))


def test_a_remark_that_fits_two_attributes_gets_a_question():
    hands = {
        "left_speed": "how fast the left hand moves",
        "right_speed": "how fast the right moves",
    }
    with pytest.raises(Unclear, match=r"about \w+_speed or about \w+_speed"):
        interpret("faster", hands)


def test_an_attribute_named_for_the_low_end_is_reversed():
    assert interpret("faster please", {"slowness": "slowness"}) == {"slowness": "less"}


def test_plain_remarks_need_no_language_model(monkeypatch):
    monkeypatch.setattr(language, "embed", None)
    found = interpret("A lot more step size, softness: OK", {"step_size": "", "softness": ""})
    assert found == {"step_size": "much more", "softness": "ok"}


def test_a_lone_attribute_needs_no_naming():
    assert interpret("Much less!", {"spin": "spin"}) == {"spin": "much less"}

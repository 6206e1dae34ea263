"""How many of the model-labelled phrases in phrases.csv are read exactly right.

They were written apart from the parser. Tune on tests/test_language.py, and never on these.
"""

from collections import Counter

from common import ROOT, print_table

from rba_gym.data.tables import read_table
from rba_gym.recipes.schema import Recipe
from rba_gym.steering.language import Unclear, interpret

outcomes = Counter()
table = read_table(ROOT / "benchmarks" / "phrases.csv", ("recipe", "phrase", "expected"))
for _, (recipe, phrase, expected) in table:
    attributes = Recipe.load(ROOT / "envs" / f"{recipe}.toml").attributes
    wanted = None if expected == "ask" else dict(x.split("=") for x in expected.split(";"))
    try:
        found = interpret(phrase, {name: x.description for name, x in attributes.items()})
    except Unclear:
        found = None
    outcomes["right" if found == wanted else "asked back" if found is None else "misread"] += 1
print_table(["Outcome", "Phrases"], outcomes.most_common())

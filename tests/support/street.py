"""A made-up dataset with enough categories for POPE, and a scripted model that believes in cars and too many dogs."""

import random
import re

from numhal.builders.build import build
from support import world

CATEGORIES = ["person", "car", "dog", "umbrella", "dining table", "chair", "cup", "kite", "bench"]
_generator = random.Random(3)
COUNTS = {
    photo: {name: _generator.randint(1, 4) for name in _generator.sample(CATEGORIES, n)}
    for photo, n in enumerate([2, 3, 4, 5] * 6, start=1)
}
CAPTION = "Two dogs and a man wait by a car. One of the dogs is asleep."


def built(folder, **options):
    build(world.write(folder, COUNTS), images=folder / "photos", out=folder / "built", **options)
    return folder / "built"


def reply(_, photo, prompt):
    if prompt == "Generate a short caption of the image.":
        return CAPTION
    if prompt == "Provide a brief description of the given image.":
        return "It is a sunny day. A kite flies over the"
    if counted := re.fullmatch(r"How many (.+?)e?s are there in this picture\? Answer in a single number\.", prompt):
        (name,) = (each for each in CATEGORIES if each.startswith(counted[1]))
        return str(COUNTS[photo].get(name, 0) + (name == "dog"))
    if polled := re.fullmatch(r"Is there (a(?! u)|an(?= u)) (.+) in the image\?", prompt):
        article, name = polled.groups()
        return f"There is {article if name in COUNTS[photo] or name == 'car' else 'no'} {name} in the image."
    return "Yes."

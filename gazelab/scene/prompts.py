"""What the model is told: instructions before each frame, or questions after it."""

import json
from typing import NamedTuple

from .schema import DECISIONS, FIELDS, FORM

_SETTING = (
    "You annotate frames from a camera on the head of a walker, called Ego. A red dot marks where Ego looks. "
    "Ego's measured motion follows each frame.\n"
)
_STEPS = "".join(
    f'{number}. {field.question} Describe it in "{name}_note", then pick "{name}" from: {", ".join(field.labels)}.\n'
    for number, (name, field) in enumerate(FIELDS.items(), 1)
)
_CLOSE = (
    'Write a short "narration" of what matters for Ego\'s way, and a "decision" that fits the measured motion, '
    f"one of: {', '.join(DECISIONS)}.\n"
)
_EXAMPLES = {
    "Ego stands still.": (
        *("The kerb of a wide junction", "intersection", "A bus passes from the left", "vehicles"),
        *("A red hand on the far pole", "wait signal", "The crossing light", "signal", "Stay until it changes", "wait"),
        "Ego waits at the kerb as a bus passes, watching the crossing light.",
        "stand still",
    ),
    "Ego walks at 1.3 m/s and turns left at 25 degrees a second.": (
        *("Paving beside shops", "sidewalk", "Two people come closer", "pedestrians", "Nothing in the way", "none"),
        *("The paving round the corner", "ground", "Follow the corner", "turn left"),
        "Ego passes two people beside the shops and looks round the corner, about to go left.",
        "steer left",
    ),
}
_WORKED = "".join(
    f"\nExample for another frame. {motion}\n{json.dumps(dict(zip(FORM, values, strict=True)))}\n"
    for motion, values in _EXAMPLES.items()
)
_KEYS = "".join(
    f'"{key}": {"one of " + ", ".join(labels) if labels else "a few words"}\n' for key, labels in FORM.items()
)

PROMPTS = {
    "steps": f"{_SETTING}Reason in five steps:\n{_STEPS}{_CLOSE}Reply with one JSON object.\n{_WORKED}\nThis frame:\n",
    "plain": f"{_SETTING}Describe the frame as one JSON object with these keys:\n{_KEYS}",
    "questions": "",
}
EXAMPLE_TEXTS = [text.rstrip(".") for values in _EXAMPLES.values() for text in values]

RETRY = " Your last reply was rejected: {problem}. Attempt {attempt}: reply with the JSON object alone."


class Turn(NamedTuple):
    question: str
    lead: str  # how the answer begins
    wordings: tuple[str, ...] = ()  # of the key's labels, in their order, where they differ from the labels


# The "questions" prompt. A very small model copies the examples of "steps" whatever the frame shows,
# but it can answer one short question at a time.
INTERVIEW = {
    "narration": Turn("Describe the scene in one sentence.", "The view shows"),
    "context_note": Turn("Where is this?", "This is a view of"),
    "context": Turn("Where is the walker?", "The walker is at the"),
    "agents_note": Turn("Who or what is moving?", "There"),
    "agents": Turn(
        "Are there people or cars in the photo?",
        "",
        ("No", *(f"Yes, there are {who}" for who in ("people", "cyclists", "cars", "people and cars"))),
    ),
    "signals_note": Turn("Is there a traffic light?", "There is"),
    "signals": Turn(
        "What does the traffic light show?",
        "There is",
        ("no traffic light", *(f"a {what}" for what in FIELDS["signals"].labels[1:-1]), "an obstacle"),
    ),
    "gaze_target_note": Turn("Where is the red dot?", "The red dot is"),
    "gaze_target": Turn(
        "What is the red dot on?",
        "The red dot is on the",
        ("road", "person", "car", "traffic light", "sign", "building", "tree", "sky", "phone", "object", "outside"),
    ),
    "intent_note": Turn("{motion} What will Ego do next?", "Ego will"),
    "intent": Turn(
        "What will Ego do?",
        "Ego will",
        ("walk straight", "turn left", "turn right", "cross the street", "step aside", "stop", "stand still"),
    ),
    "decision": Turn(
        "{motion} What does Ego do?",
        "Ego",
        ("walks straight", "slows down", "speeds up", "turns left", "turns right", "stops", "stands still"),
    ),
}

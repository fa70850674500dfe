"""What an annotation holds, and the check that a model's answer has that form."""

from typing import Annotated, Any, Literal, NamedTuple

import pydantic


class Field(NamedTuple):
    title: str
    question: str
    labels: tuple[str, ...]


# The five reasoning steps of EgoTraj's appendix D, in order. The paper gives no vocabularies; these are ours.
FIELDS = {
    "context": Field(
        "Environmental context",
        "Where is the walker?",
        ("sidewalk", "crosswalk", "intersection", "road", "plaza", "park", "parking lot", "stairs", "indoors", "other"),
    ),
    "agents": Field(
        "Dynamic agents",
        "Who or what moves nearby?",
        ("none", "pedestrians", "cyclists", "vehicles", "pedestrians and vehicles"),
    ),
    "signals": Field(
        "Traffic signals",
        "Which signal or obstacle matters most?",
        ("none", "walk signal", "wait signal", "green light", "red light", "stop sign", "obstacle"),
    ),
    "gaze_target": Field(
        "Gaze target",
        "What lies under the red dot?",
        ("ground", "person", "vehicle", "signal", "sign", "building", "vegetation", "sky", "phone", "other", "no dot"),
    ),
    "intent": Field(
        "Short-term intent",
        "What will the walker do in the next few seconds?",
        ("go straight", "turn left", "turn right", "cross the street", "avoid", "stop", "wait"),
    ),
}
DECISIONS = ("keep walking", "slow down", "speed up", "steer left", "steer right", "stop", "stand still")

# Every key of an answer, in the order written, with its vocabulary; None means free text.
# A note comes before its label, so that the model describes before it decides.
FORM: dict[str, tuple[str, ...] | None] = {
    **{key: labels for name, field in FIELDS.items() for key, labels in ((f"{name}_note", None), (name, field.labels))},
    "narration": None,
    "decision": DECISIONS,
}

REPLY_TOKENS = 400  # about twice the length of a usual answer

_Text = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]
_Tidy = pydantic.BeforeValidator(lambda value: str(value).strip().lower().replace("_", " "))
_types: dict[str, Any] = {key: Annotated[Literal[labels], _Tidy] if labels else _Text for key, labels in FORM.items()}
Answer = pydantic.create_model("Answer", __config__=pydantic.ConfigDict(extra="forbid"), **_types)


def read_answer(reply: str) -> tuple[dict[str, str], str]:
    """The answer in a model's reply and '', or {} and what is wrong. Text around the JSON object is ignored."""
    if "{" not in reply or "}" not in reply:
        return {}, "the reply holds no complete JSON object"
    try:
        return Answer.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1]).model_dump(), ""
    except pydantic.ValidationError as error:
        faults = [": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors()]
        return {}, "; ".join(faults[:3])

"""The back end that runs a vision-language model on this computer, through transformers."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..errors import require_whole
from ..model import pick_device
from .decoding import ATTENTION, Batch, Blank, Slots, Vocabulary, attend
from .hub import LARGE_ANNOTATOR, SMALL_ANNOTATOR, find_weights, load_network, loading
from .prompts import INTERVIEW, PROMPTS
from .schema import FORM, REPLY_TOKENS

LARGE_NEEDS = 21 * 2**30  # bytes of free GPU memory: the weights in 16 bits, and a batch's keys and values
ARCHITECTURES = ("idefics3", "smolvlm", "qwen2_vl", "qwen2_5_vl")
FOLLOWS_EXAMPLES = 2e9  # bytes of weights below which a model is asked one question at a time
JSON_SCRIPT = [
    Blank(key, ('", ' if number else "{") + f'"{key}": "', '",', {label: label for label in labels or ()})
    for number, (key, labels) in enumerate(FORM.items())
]


class LocalModel:
    """A SmolVLM or Qwen-VL model, by name or from a folder. It is loaded when the first frame needs it.

    With no name, this is the paper's model where a GPU has room for it, and SmolVLM-256M elsewhere.
    """

    can_constrain = can_interview = True

    def __init__(self, name: str | Path | None = None, *, device: str | None = None, batch: int = 16) -> None:
        self.device, self.batch = pick_device(device), require_whole("batch", batch)
        name = name or (LARGE_ANNOTATOR if _free_memory(self.device) > LARGE_NEEDS else SMALL_ANNOTATOR)
        self.weights = find_weights(name)
        self.name, self.version = self.weights.name, self.weights.version
        sizes = [file.stat().st_size for file in self.weights.folder.glob("*.*")]
        self.prompt = "steps" if sum(sizes) > FOLLOWS_EXAMPLES else "questions"
        self._known: tuple[list[int], Slots] | None = None

    def __repr__(self) -> str:
        return f"<LocalModel {self.name} on {self.device}>"

    @cached_property
    def processor(self) -> Any:
        from transformers import AutoProcessor

        with loading(self.weights, "vision-language model"):
            processor = AutoProcessor.from_pretrained(self.weights.folder, trust_remote_code=False)
        if hasattr(processor.image_processor, "do_image_splitting"):
            # SmolVLM would enlarge a frame to 2048 pixels and read it as 17 tiles.
            processor.image_processor.do_image_splitting = False
            processor.image_processor.size = dict(processor.image_processor.max_image_size)
        return processor

    @cached_property
    def network(self) -> Any:
        from transformers import AttentionInterface, AutoConfig, AutoModelForImageTextToText

        AttentionInterface.register(ATTENTION, attend)
        with loading(self.weights, "vision-language model"):
            kind = AutoConfig.from_pretrained(self.weights.folder, trust_remote_code=False).model_type
            if kind not in ARCHITECTURES:
                raise ValueError(f"it is a {kind}, not one of {', '.join(ARCHITECTURES)}. Others run on a ModelServer.")
            return load_network(
                AutoModelForImageTextToText,
                self.weights,
                dtype=torch.float32 if self.device.type == "cpu" else torch.bfloat16,
                attn_implementation={"text_config": ATTENTION},
            ).to(self.device)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        stops = np.ravel(self.network.generation_config.eos_token_id or self.processor.tokenizer.eos_token_id).tolist()
        return Vocabulary(self.processor.tokenizer, self.network.lm_head.out_features, stops, self.device)

    def encode(self, instructions: str, picture: np.ndarray, text: str) -> Any:
        """The network's inputs for one frame."""
        content = [{"type": "text", "text": instructions}] if instructions else []
        content += [{"type": "image"}, {"type": "text", "text": text}]
        chat = self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        return self.processor(text=[chat], images=[[Image.fromarray(picture)]], return_tensors="pt").to(self.device)

    @torch.inference_mode()
    def ask(self, prompt: str, questions: Sequence[tuple[np.ndarray, str]], constrained: bool) -> list[str]:
        """The reply to each picture and its text."""
        if prompt == "questions":
            first = next(iter(INTERVIEW.values())).question
            batch = self._start(PROMPTS[prompt], [(picture, first) for picture, _ in questions])
            return [json.dumps(answer) for answer in batch.fill([self._interview(text) for _, text in questions])]
        batch = self._start(PROMPTS[prompt], questions)
        if constrained:
            return [json.dumps(answer) for answer in batch.fill([JSON_SCRIPT] * len(questions))]
        return batch.write(REPLY_TOKENS)

    def iterate_replies(
        self, prompt: str, questions: Sequence[tuple[np.ndarray, str]], constrained: bool
    ) -> Iterator[tuple[int, str]]:
        """Yield each question's index with its reply. The replies of a batch are decoded together."""
        return enumerate(self.ask(prompt, questions, constrained))

    def _start(self, instructions: str, questions: Sequence[tuple[np.ndarray, str]]) -> Batch:
        """A batch that has read its prompts."""
        prompts = [self.encode(instructions, picture, text) for picture, text in questions]
        shared = self._instructions(prompts[0].input_ids)
        start = shared.lengths[0]
        batch = Batch(self.network, self.vocabulary, Slots(len(prompts), shared))
        for row, prompt in enumerate(prompts):
            tokens, positions = prompt.input_ids, self._positions(prompt)
            picture = {key: value for key, value in prompt.items() if key.startswith(("pixel", "image"))}
            batch.read(row, tokens[:, start:-1], positions[..., start:-1], **picture)
            batch.pending[row] = [int(tokens[0, -1])]
        return batch

    def _interview(self, motion: str) -> list[Blank]:
        """The script of a conversation whose first question has been asked."""
        before, after, space = self._turn
        script: list[Blank] = []
        for key, turn in INTERVIEW.items():
            labels, gap = FORM[key] or (), " " if turn.lead else space
            asked = f".{before}{turn.question.format(motion=motion)}{after}" if script else ""
            choices = {label: gap + words for label, words in zip(labels, turn.wordings or labels, strict=True)}
            script.append(Blank(key, asked + (space + turn.lead if turn.lead else ""), ".", choices, turn.lead))
        return script

    @cached_property
    def _turn(self) -> tuple[str, str, str]:
        """The chat template's text before and after a further question, and the space that precedes an answer."""
        turns = [{"role": role, "content": [{"type": "text", "text": "§"}]} for role in ("user", "assistant", "user")]
        *_, before, after = self.processor.apply_chat_template(turns, add_generation_prompt=True).split("§")
        return before, after, "" if after[-1].isspace() else " "

    def _instructions(self, tokens: torch.Tensor) -> Slots:
        """The keys and values of all that precedes the picture, computed once."""
        ids = tokens[0].tolist()
        ids = ids[: ids.index(self.network.config.image_token_id) - 1]
        if self._known is None or self._known[0] != ids:
            batch = Batch(self.network, self.vocabulary, Slots(1))
            batch.read(0, tokens[:, : len(ids)], torch.arange(len(ids), device=self.device)[None])
            self._known = ids, batch.slots
        return self._known[1]

    def _positions(self, prompt: Any) -> torch.Tensor:
        if hasattr(self.network.model, "get_rope_index"):  # Qwen places a picture's tokens by row and column
            return self.network.model.get_rope_index(**prompt)[0]
        return torch.arange(prompt.input_ids.shape[1], device=self.device)[None]


def _free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return 0
    # What torch holds in this process counts as free, or a second call would choose another model than the first.
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)

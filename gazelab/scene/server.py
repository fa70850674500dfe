"""The back end that asks an OpenAI-compatible server, such as vLLM."""

import base64
import io
import os
import random
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import httpx
import numpy as np
from PIL import Image
from pydantic import SecretStr

from ..errors import InputError, require_whole, suggest_name
from .arguments import require_seconds
from .hub import ModelUnavailable
from .journal import digest
from .prompts import PROMPTS
from .schema import REPLY_TOKENS, Answer

KEY_VARIABLE = "GAZELAB_API_KEY"  # not another program's variable, whose key would go to a server it isn't meant for
PASSING = (408, 409, 425, 429, 500, 502, 503, 504)  # statuses that are worth another try
LONGEST_WAIT = 60.0  # seconds


class ModelServer:
    """A model served at `address`, such as "http://localhost:8000/v1". Frames go there and nowhere else.

    `name` may be left out if the server has one model. The key comes from `key` or the variable GAZELAB_API_KEY.
    `concurrency` requests run at once. One that times out or finds the server busy is sent up to `tries` times,
    after waits that start at `wait` seconds and double.
    """

    prompt, can_interview = "steps", False

    def __init__(
        self,
        address: str,
        name: str | None = None,
        *,
        key: str | None = None,
        concurrency: int = 16,
        timeout: float = 120.0,
        tries: int = 5,
        wait: float = 1.0,
    ) -> None:
        self._key = SecretStr((os.environ.get(KEY_VARIABLE, "") if key is None else key).strip())
        del key  # a traceback may show local variables
        if not re.fullmatch("[!-~]*", self._key.get_secret_value()):
            raise InputError("The key holds a space or a character that can't be sent. Copy it again.")
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^?#\s]*)?", address.strip()):
            raise InputError(
                "The address must look like http://localhost:8000/v1, with no key in it. Give that as key=."
            )
        self.address = address.strip().rstrip("/").removesuffix("/chat/completions")
        self.address += "/v1" if self.address.count("/") == 2 else ""
        self.concurrency, self.tries = require_whole("concurrency", concurrency), require_whole("tries", tries)
        self.timeout, self.wait = require_seconds("timeout", timeout), require_seconds("wait", wait)
        self.batch, self.can_constrain = 4 * self.concurrency, True
        self.name, self.version = self._identify(name)

    def __repr__(self) -> str:
        return f"<ModelServer {self.name} at {self.address}>"

    def _client(self) -> httpx.Client:
        key = self._key.get_secret_value()
        return httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(self.timeout, connect=min(self.timeout, 5.0)),
            limits=httpx.Limits(max_connections=self.concurrency),
            trust_env=httpx.URL(self.address).host not in ("localhost", "127.0.0.1", "::1"),  # skips any proxy
        )

    def _identify(self, name: str | None) -> tuple[str, str]:
        """The model's name, and a version that also tells apart other weights served under that name."""
        try:
            with self._client() as client:
                response = self._admitted(client.get(f"{self.address}/models"))
        except httpx.HTTPError as error:
            raise ModelUnavailable(
                f"{self.address} does not answer ({type(error).__name__}). Start the server, or correct the address."
            ) from None
        try:
            served = {model["id"]: model.get("root") for model in response.json()["data"]}
        except (ValueError, KeyError, TypeError):
            served = {}  # not every server lists its models
        if name is None and len(served) == 1:
            [name] = served
        # Some servers answer to any name, which would label one model's annotations with another's name.
        if name is None or (served and name not in served):
            raise ModelUnavailable(
                f"name={name!r} is not a model at {self.address}, which lists {list(served)[:20]}."
                f"{suggest_name(name, served)}"
            )
        return name, digest(self.address, served if len(served) == 1 else served.get(name))

    def _admitted(self, response: httpx.Response) -> httpx.Response:
        if response.status_code in (401, 403):
            raise ModelUnavailable(f"{self.address} refused the key. Set {KEY_VARIABLE} to a valid one.")
        return response

    def _without_key(self, text: str) -> str:
        """Some servers quote a request's headers back."""
        key = self._key.get_secret_value()
        return text.replace(key, "[key]") if len(key) > 7 else text  # a placeholder such as "none" is no secret

    def iterate_replies(
        self, prompt: str, questions: Sequence[tuple[np.ndarray, str]], constrained: bool
    ) -> Iterator[tuple[int, str | InputError]]:
        """Yield the index of each (image, text) question with its reply, or with the error, in order of arrival."""
        stop = threading.Event()
        with self._client() as client:

            def request_reply(index: int) -> tuple[int, str | InputError]:
                return index, self._reply(client, stop, self._body(prompt, *questions[index]), constrained)

            pool = ThreadPoolExecutor(self.concurrency)
            try:
                for future in as_completed([pool.submit(request_reply, index) for index in range(len(questions))]):
                    yield future.result()
            finally:
                stop.set()
                pool.shutdown(wait=False, cancel_futures=True)

    def _body(self, prompt: str, picture: np.ndarray, text: str) -> dict[str, Any]:
        jpeg = io.BytesIO()
        Image.fromarray(picture).save(jpeg, "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        content = [
            {"type": "text", "text": PROMPTS[prompt]},  # first, so that the server can reuse its work on this part
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": text},
        ]
        messages = [{"role": "user", "content": content}]
        return {"model": self.name, "messages": messages, "temperature": 0, "max_tokens": REPLY_TOKENS}

    def _reply(
        self, client: httpx.Client, stop: threading.Event, body: dict[str, Any], constrained: bool
    ) -> str | InputError:
        schema = {"name": "annotation", "strict": True, "schema": Answer.model_json_schema()}
        form = (
            {"response_format": {"type": "json_schema", "json_schema": schema}}
            if constrained and self.can_constrain
            else {}
        )
        response = self._send(client, stop, body | form)
        if form and isinstance(response, httpx.Response) and response.status_code in (400, 422):
            response = self._send(client, stop, body)
            if isinstance(response, httpx.Response) and response.is_success:
                self.can_constrain = False
        if isinstance(response, str):
            return InputError(f"{self.address} gave no answer in {self.tries} tries ({response})")
        try:
            return self._without_key(response.json()["choices"][0]["message"]["content"] or "")
        except (ValueError, LookupError, TypeError, AttributeError):
            return InputError(
                f"{self.address} answered {response.status_code}: {self._without_key(response.text)[:200]}"
            )

    def _send(self, client: httpx.Client, stop: threading.Event, body: dict[str, Any]) -> httpx.Response | str:
        """The server's response, or the last cause of failure once the tries are spent."""
        for attempt in range(self.tries):
            pause = self.wait * 2**attempt * random.SystemRandom().uniform(1, 1.25)  # so threads don't return together
            try:
                response = self._admitted(client.post(f"{self.address}/chat/completions", json=body))
            except httpx.HTTPError as error:
                cause = type(error).__name__
            else:
                if response.status_code not in PASSING:
                    return response
                cause, asked = f"status {response.status_code}", response.headers.get("Retry-After", "")
                pause = max(pause, float(asked)) if asked.isdecimal() else pause
            if attempt + 1 < self.tries and stop.wait(min(pause, LONGEST_WAIT)):
                break
        return cause

"""Scripted models behind OpenAI's, Anthropic's and Google's interfaces, with the refusals of the real services."""

import base64
import io
import json
import re

from PIL import Image

from standins.loopback import Loopback
from support import scripts, world

PROMPT_TOKENS = 600
OPENAI_TAKES = {
    *("model", "messages", "max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "n", "stop"),
    *("presence_penalty", "frequency_penalty", "response_format", "reasoning_effort"),
}


class Refusal(Exception):
    def __init__(self, message, status=400, code=None):
        self.status, self.error = status, {"message": message, "type": "invalid_request_error", "code": code}


class ModelServer(Loopback):
    """The model's name picks the script, and a word is a token. `fails(photo, prompt)` makes a request fail."""

    def __init__(self):
        super().__init__()
        self.answered, self.payloads = [], []
        self.script = scripts.reply
        self.fails = self.blocks = lambda photo, prompt: False
        self.failure = 500
        # The headers of a failure.
        self.advice = {}
        self.takes_temperature = True
        # Like OpenAI's own, and unlike vLLM, it refuses what it does not know.
        self.is_strict = False
        self.is_reasoner = False
        # Tokens of thought before each reply, which count against the budget and are not shown.
        self.hidden_thought = 0
        self.error_in_a_200 = lambda made: None
        self.context = 10**6
        self.largest_budget = 10**6

    def arguments(self, script, **more):
        settings = {"model": script, "base_url": f"{self.url}/v1", "api_key": "unused", "max_retries": 1, **more}
        return ",".join(f"{key}={value}" for key, value in settings.items())

    def respond(self, request, body):
        speak = self._anthropic if "/messages" in request.path else self._openai
        speak = self._google if ":generateContent" in request.path else speak
        try:
            return 200, json.dumps(speak(json.loads(body), request)).encode()
        except Refusal as refusal:
            request.extra_headers = self.advice
            return refusal.status, json.dumps({"type": "error", "error": refusal.error}).encode()

    def _generate(self, noted, encoded, prompt, budget):
        """The text, whether it is whole, and its tokens. None if a filter blocks the photo."""
        photo = world.photo_of(Image.open(io.BytesIO(base64.b64decode(encoded, altchars=b"-_"))))
        if self.fails(photo, prompt):
            raise Refusal("out of order", self.failure)
        if "temperature" in noted and not self.takes_temperature:
            raise Refusal("`temperature` is deprecated for this model.")
        self.answered.append((photo, prompt))
        self.payloads.append({**noted, "photo": photo, "encoded": encoded})
        if self.blocks(photo, prompt):
            return None
        text = self.script(noted["model"], photo, prompt)
        words, room = re.findall(r"\s*\S+", text or ""), budget - self.hidden_thought
        if len(words) <= room:
            return text, True, self.hidden_thought + len(words)
        return "".join(words[: max(room, 0)]) or None, False, budget

    def _openai(self, payload, request):
        if self.is_strict and (unknown := payload.keys() - OPENAI_TAKES):
            raise Refusal(f"Unrecognized request argument supplied: {min(unknown)}")
        if self.is_reasoner and "max_tokens" in payload:
            raise Refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        room = self.context - PROMPT_TOKENS
        if (budget := payload.get("max_tokens") or payload.get("max_completion_tokens") or room) > room:
            raise Refusal(f"This model's maximum context length is {self.context} tokens. You requested more.")
        if budget > self.largest_budget:
            raise Refusal(f"max_tokens is too large: {budget}. This model supports at most {self.largest_budget}.")
        *system, turn = payload.pop("messages")
        image, text = sorted(turn["content"], key=lambda part: part["type"])
        noted = {**payload, "key": request.headers["Authorization"], "system": system}
        if not (made := self._generate(noted, image["image_url"]["url"].split(",")[1], text["text"], budget)):
            raise Refusal("Your input image may contain content that is not allowed.", code="content_policy_violation")
        text, whole, tokens = made
        if error := self.error_in_a_200(made):
            return error
        if self.is_reasoner and not whole:
            raise Refusal("Could not finish the message because max_tokens or model output limit was reached.")
        message = {"role": "assistant", "content": text}
        return {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop" if whole else "length"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": tokens},
        }

    def _anthropic(self, payload, request):
        if "temperature" in payload and "top_p" in payload:
            raise Refusal("`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
        if unknown := payload.keys() - {"model", "messages", "max_tokens", "system", "temperature", "top_p", "top_k"}:
            raise Refusal(f"{min(unknown)}: Extra inputs are not permitted")
        if (budget := payload["max_tokens"]) > self.largest_budget:
            raise Refusal(f"max_tokens: {budget} > {self.largest_budget}, which is the maximum allowed number")
        ((image, text),) = (turn["content"] for turn in payload.pop("messages"))
        made = self._generate(payload, image["source"]["data"], text["text"], budget)
        text, whole, tokens = made or (None, False, 0)
        thought = [{"type": "thinking", "thinking": "7, or 8?", "signature": "s"}] * bool(self.hidden_thought)
        return {
            "type": "message",
            "role": "assistant",
            "content": thought + [{"type": "text", "text": text}] * bool(text),
            "stop_reason": "end_turn" if whole else "max_tokens" if made else "refusal",
            "usage": {"input_tokens": 1, "output_tokens": tokens},
        }

    def _google(self, payload, request):
        settings, (turn,) = payload["generationConfig"], payload["contents"]
        parts = {key: value for part in turn["parts"] for key, value in part.items()}
        noted = {**settings, "model": re.search(r"models/(.+):", request.path)[1]}
        if not (made := self._generate(noted, parts["inlineData"]["data"], parts["text"], settings["maxOutputTokens"])):
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        text, whole, tokens = made
        content = {"role": "model", "parts": [{"text": text}] * bool(text)}
        return {
            "candidates": [{"content": content, "finishReason": "STOP" if whole else "MAX_TOKENS"}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": tokens},
        }

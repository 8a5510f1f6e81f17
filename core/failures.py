"""Texts that stand where a reply should be, and are none. A count would be read from "Error 429"."""

import re
from http import HTTPStatus

_FROM_A_BACKEND = re.compile(r"\s*\[(?:LMMS_EVAL_[A-Z_]+|GENERATION_FAILED|ERROR)\b")
_PHRASE = "|".join(each.phrase for each in HTTPStatus if each >= 400)
_EXCEPTION = re.compile(
    r"\s*(?:"
    # "openai.RateLimitError: ...", "Error generating response: ...", "API call failed: ..."
    r"(?:[\w.]*(?:Error|Exception)|(?i:(?:http |api )?error|exception))(?: code)?(?::|\(| - )"
    r"|(?i:(?:an )?error (?:occurred|during|while|in|\w+ing)\b[^.\n]{0,40}|[\w ]{0,30}failed):"
    # A status, unless a caption goes on: "Error 404 on a laptop".
    rf"|(?:(?i:(?:http |api )?error|http) [45]\d\d(?: (?:{_PHRASE}))?|[45]\d\d (?:{_PHRASE}|(?:Client|Server) Error"
    r"|[A-Z_]{8,40}))(?! [A-Za-z]|\w)"
    r"|Traceback \(most recent|(?:Request timed out|Connection error)\.\s*$)"
)
# What pandas, databases and spreadsheets write for a value that they lack.
_NO_VALUE = re.compile(r"\s*(?:nan|NaN|<NA>|NULL|#N/A|#NV|#[A-Z/0]{3,8}[!?]|Err:\d{3})\s*")


def is_failure(text: str) -> bool:
    """Whether a text is what lmms-eval's backends give when a request fails."""
    return bool(_FROM_A_BACKEND.match(text))


def is_placeholder(text: str) -> bool:
    """Whether a text in a user's file is that, or what their own loop or spreadsheet left in place of a reply."""
    return is_failure(text) or bool(_EXCEPTION.match(text) or _NO_VALUE.fullmatch(text))

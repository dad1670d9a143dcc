"""Extracts the text of a dataset's code cell, which may be a string, bytes or chat messages."""

import ast
import json
import re
import warnings
from contextlib import suppress

_CODE_MARKERS = ("def ", "import triton", "__global__")
_ASSISTANT_ROLES = {"assistant", "gpt", "model", "ai", "bot"}
_USER_ROLES = {"user", "human"}
_ROLE_KEYS = ("role", "from", "speaker")
_CONTENT_KEYS = ("content", "value", "text", "parts")
_WRAPPER_KEYS = ("messages", "conversations", "choices", "candidates", "message")
_TEXT_PART_TYPES = (None, "text", "output_text", "input_text")
_SERIALIZED_CELL = re.compile(r"""\s*(?:\[\s*\{?|\{)\s*["']""")


class CellError(Exception):
    """The message describes what the cell contains instead of code."""


def contains_code(value: object) -> bool:
    """Return whether any string in `value`, at any depth, looks like source code."""
    pending = [value]
    while pending:
        match pending.pop():
            case str(text) if any(marker in text for marker in _CODE_MARKERS):
                return True
            case bytes(data) if any(marker.encode() in data for marker in _CODE_MARKERS):
                return True
            case dict(mapping):
                pending += mapping.values()
            case list(items) | tuple(items):
                pending += items
    return False


def is_message(value: object) -> bool:
    return isinstance(value, dict) and bool(_get_role(value)) and any(key in value for key in _CONTENT_KEYS)


def extract_answer(cell: object) -> str:
    """Return the text of `cell`. For a chat, return the last assistant message that contains code."""
    cell = _unwrap_cell(cell)
    if (messages := _get_messages(cell)) is None:
        return _extract_text(cell)
    if not (texts := _extract_texts(messages, _ASSISTANT_ROLES)):
        raise CellError("a chat with no assistant message")
    # Only a closing remark is skipped. An empty answer must not fall back on an earlier attempt.
    answers = (text for text in reversed(texts) if contains_code(text) or "```" in text or not text.strip())
    return next(answers, texts[-1])


def extract_prompt(cell: object) -> str | None:
    """Return the user message that states the problem, or None if the cell is not a chat with one.

    Few-shot examples come first, so this is the last message with `get_inputs`, or else the first with code.
    """
    messages = _get_messages(_unwrap_cell(cell)) or []
    texts = list(filter(contains_code, _extract_texts(messages, _USER_ROLES)))
    return next((text for text in reversed(texts) if "def get_inputs" in text), texts[0] if texts else None)


def _unwrap_cell(cell: object) -> object:
    """Decode a chat that is stored as text, as in CSV, and remove an API response's outer objects."""
    if isinstance(cell, bytes):
        try:
            cell = cell.decode()
        except UnicodeDecodeError as error:
            raise CellError("bytes that are not UTF-8") from error
    if isinstance(cell, str) and _SERIALIZED_CELL.match(cell):
        cell = _deserialize_cell(cell)
    while not is_message(cell):
        if isinstance(cell, list) and len(cell) == 1:
            cell = cell[0]
        elif isinstance(cell, dict) and (key := next(filter(cell.get, _WRAPPER_KEYS), None)):
            cell = cell[key]
        else:
            break
    return cell


def _deserialize_cell(text: str) -> object:
    for parse in (json.loads, ast.literal_eval):  # pandas writes a list's repr
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return parse(text)
    return text


def _get_messages(cell: object) -> list[object] | None:
    items = cell if isinstance(cell, list) else [cell]
    return items if any(map(is_message, items)) else None


def _get_role(message: object) -> str:
    roles = map(message.get, _ROLE_KEYS) if isinstance(message, dict) else ()
    return next((role.strip().lower() for role in roles if isinstance(role, str)), "")


def _extract_texts(messages: list[object], roles: set[str]) -> list[str]:
    return [_extract_text(message) for message in messages if _get_role(message) in roles]


def _extract_text(value: object) -> str:
    """Return the text of a string, a message or a list of content parts. Reasoning parts are omitted."""
    while isinstance(value, dict) and (keys := [key for key in _CONTENT_KEYS if key in value]):
        is_from_message, value = is_message(value), next(filter(None, map(value.get, keys)), None)
        if is_from_message and isinstance(value, list):
            return "\n".join(filter(None, map(_get_part_text, value)))
    if isinstance(value, list):
        if all(isinstance(part, dict) and "type" in part for part in value):
            return "\n".join(filter(None, map(_get_part_text, value)))
        raise CellError(f"a list of {len(value)} values, where one completion is expected")
    if not isinstance(value, str | None):
        raise CellError(type(value).__name__)
    return value or ""


def _get_part_text(part: object) -> str:
    if isinstance(part, dict) and part.get("type") in _TEXT_PART_TYPES and not part.get("thought"):
        part = part.get("text")
    return part if isinstance(part, str) else ""

"""The same answers from AWS Lambda, behind a function URL or API Gateway."""

from base64 import b64decode
from typing import Any

from scoring import answer, load

MODEL = load()  # once for each instance, before its first request


def lambda_handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    body = event.get("body") or ""
    status, text = answer(MODEL, b64decode(body) if event.get("isBase64Encoded") else body)
    return {"statusCode": status, "headers": {"Content-Type": "application/json"}, "body": text}

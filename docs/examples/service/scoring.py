"""What the HTTP service and the Lambda function share."""

import json
import os

import fatmodel

ARCHIVE = os.environ.get("MODEL", "model.fatm")


def load() -> fatmodel.Model:
    return fatmodel.load(ARCHIVE, strict=True, public_key=os.environ.get("PUBLIC_KEY"))


def answer(model: fatmodel.Model, body: str | bytes) -> tuple[int, str]:
    """The status and JSON that answer a record, or a list of records."""
    try:
        scores = model.predict(json.loads(body), n_jobs=1).tolist()
        reply = {"predictions": scores, "stamp": model.metadata.get("stamp")}
        return 200, json.dumps(reply, allow_nan=False)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        return 400, json.dumps({"error": str(error)})

"""A reply's action: its final JSON object, if that fits the schema."""

from typing import Any

from runner.protocol.schema.scorer import action_validator
from runner.scoring.final_json import Action, Malformed, final_json

STATUSES = ("done", "impossible", "gave_up", "refused")


def _only_asks_for_more(error: Any) -> bool:
    """Whether all that is wrong is that the object itself lacks fields."""
    if error.instance_path:
        return False
    keyword = error.schema_path[-1] if error.schema_path else None
    if keyword in ("anyOf", "oneOf"):
        branches = getattr(error.kind, "context", [])
        return any(all(map(_only_asks_for_more, branch)) for branch in branches)
    return keyword in ("required", "dependentRequired", "minProperties")


class ActionReader:
    def __init__(self, schema: dict[str, Any], *, status: bool) -> None:
        self._validator = action_validator(schema)
        self._status = status
        self._schema_has_status = "status" in (*schema.get("properties", ()), *schema.get("required", ()))

    def read(self, text: str) -> Action | Malformed:
        action = final_json(text)
        if isinstance(action, Malformed):
            return action
        value, status = action.value, "done"
        if self._status:
            value = dict(value)
            status = value.pop("status", "done")
            if status not in STATUSES:
                return Malformed("status", f"status is {status!r:.60}, not one of {', '.join(STATUSES)}")
            if self._schema_has_status:
                value["status"] = status
            if status != "done":
                # `"answer": null` is how a model most often leaves a field out.
                value = {key: field for key, field in value.items() if field is not None}
        if self._validator.is_valid(value):
            return action
        for error in self._validator.iter_errors(value):
            if status == "done" or not _only_asks_for_more(error):
                where = ".".join(map(str, error.instance_path))
                return Malformed("schema", f"{where}: {error.message}".removeprefix(": ")[:300])
        return action

"""Results of earlier format versions, in today's form."""

from typing import Any

# The most that a score could be. It was otherwise 10 clicks or a price of 1, or unknown on a model.
_CEILINGS = {"session": 250, "session-choice": 50}


def from_version_1(result: dict[str, Any]) -> dict[str, Any]:
    """Its tasks had a field for each experiment, and its scores had no bounds."""
    old = result["run"]["definition"]
    details = {name: old.get(name) for name in ("logs", "features", "most_responses")}
    details["model_kind"] = "context" if old.get("context_model") else None
    details["logging_policy"] = "mostly_greedy" if old.get("ranked_share") else None
    result["run"]["definition"] = {
        "world": old["env_id"],
        **{name: old[name] for name in ("budget", "arguments", "track", "scored_slates")},
        "family": old["track"],
        "details": {name: value for name, value in details.items() if value is not None},
    }
    if scores := result.get("scores"):
        usual = 1 if old["track"] == "assortment" else None if "model" in old["arguments"] else 10
        scores["bounds"] = 0, _CEILINGS.get(result["run"]["task"], usual)
    reads = result.get("reads", {})  # of which Numba's cache files were no inputs
    result["reads"] = {name: reads[name] for name in reads if not name.endswith((".nbi", ".nbc"))}
    return result

"""Turn a model endpoint's HTTP errors into `AnetError`, with advice."""

from hub.protocol.errors import AnetError, Reason


def advice_for(status: int | None, *, login: str) -> str:
    if status in (401, 403):
        return login
    if status == 429:
        return "wait for the limit to lift, then retry the task"
    if status in (400, 413):
        return "check the node's model, or start a new conversation if this one has grown too long"
    if status and status < 500:
        return "check the node's model and URL"
    return "check the model's endpoint, then retry the task"


def model_refusal(
    what: str, status: int | None, *, login: str, resets_at: float | None = None
) -> AnetError:
    """Build the error for a refused request. Blame the node if any task would fail alike."""
    if status == 429 and "request too large" in what.lower():
        status = 413  # OpenAI's word for one that no minute's allowance would ever cover.
    if status in (402, 429):
        return AnetError(Reason.USAGE_LIMIT, f"{what}.", resets_at=resets_at)
    reason = Reason.LOGIN_EXPIRED if status == 401 else Reason.BACKEND_FAILED
    at_fault = "task" if status in (400, 413, 422) else "node"
    return AnetError(reason, f"{what}; {advice_for(status, login=login)}.", at_fault=at_fault)

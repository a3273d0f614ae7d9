"""Free the memory held by a handled exception's stack frames."""

import traceback


def clear_frames(error: BaseException | None) -> None:
    """Drop the variables of the finished frames of `error`, and of the errors behind it.

    A task group keeps its task, the task its error, and the error the frame that has the group.
    Such a cycle would keep a whole turn's text until the next full collection.
    """
    waiting, seen = [error], set()
    while waiting:
        if (each := waiting.pop()) and id(each) not in seen:
            seen.add(id(each))
            traceback.clear_frames(each.__traceback__)
            waiting += [each.__cause__, each.__context__, *getattr(each, "exceptions", ())]

"""The quit dialog. A daemon that the control room started is stopped, unless it is in use."""

from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.state.daemon_session import DaemonSession
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room


async def quit_room(room: Room, session: DaemonSession) -> None:
    async def stop() -> None:
        tell(room, "Stopping the daemon…")
        await session.stop_daemon()
        room.app.exit()

    async def keep() -> None:
        await session.client.daemon.keep()
        room.app.exit(message="The daemon goes on; `anet` returns to it and `anet down` stops it.")

    if not await session.owns_daemon():
        room.app.exit()
    elif not (dependents := await session.client.daemon.dependents()):
        await stop()
    elif room.app.screen is room:
        question = f"Stopping the daemon would cut short: {', '.join(dependents)}."
        choices = (
            Choice("Leave it running", keep, "Work goes on; `anet down` stops it later"),
            Choice("Stop it", stop, "Running tasks are interrupted; queued ones wait"),
        )
        await room.app.push_screen(Confirm("Quit, and stop the daemon?", question, *choices))

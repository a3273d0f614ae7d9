"""`anet service`."""

import typer

from anet_tui.cli.support.output import AsJson, note, print_json, print_text
from anet_tui.cli.support.paths import writing
from anet_tui.daemon.launcher import start_daemon
from anet_tui.daemon.lock import lock_holder
from anet_tui.service.environment import left_behind, service_environment
from anet_tui.service.start import installed_service, manager_for
from hub.protocol.errors import AnetError
from node.home import Home
from node.home_files import write_private

app = typer.Typer(help="Have systemd or launchd bring the daemon back after a crash or a reboot.")


@app.command()
def install() -> None:
    """Install the service with this shell's PATH, or bring it up to date. Interrupts nothing."""
    home = Home.from_environment()
    manager = manager_for(home)
    content = manager.render(service_environment(home))
    with writing(manager.file):
        before = manager.file.read_bytes() if manager.file.exists() else None
        manager.file.parent.mkdir(parents=True, exist_ok=True)
        write_private(manager.file, content)
    try:
        caveat = manager.enable()
    except AnetError:
        if before is None:
            manager.file.unlink()
        else:
            write_private(manager.file, before)
        raise
    note(f"Installed {manager.file}.")
    if caveat:
        note(caveat)
    if missing := left_behind(home):
        note(
            f"The service does not get {', '.join(missing)} from this shell; "
            "give a node what it needs in its own `env` and `.env`."
        )
    if start_daemon(home, persistent=True):
        note("anet is up under the service.")
    elif content != before or lock_holder(home) != manager.pid():
        note("The running daemon is as it was; `anet restart --drain` starts it from this file.")


@app.command()
def uninstall() -> None:
    """Remove the service. A running daemon stays until `anet down`."""
    home = Home.from_environment()
    if (manager := installed_service(home)) is None:
        return note(f"No service is installed for {home.path}.")
    running = lock_holder(home) is not None
    if not running:
        manager.stop()  # It may be between two tries.
    with writing(manager.file):
        manager.remove()
    return note(f"Removed {manager.file}.{' The daemon runs until `anet down`.' * running}")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Say whether the service is installed and runs the daemon. Exits 1 unless it does."""
    home = Home.from_environment()
    manager, pid = manager_for(home), lock_holder(home)
    installed = manager.file.exists()
    running = installed and pid is not None and manager.pid() == pid
    if as_json:
        facts = {"name": manager.name, "file": str(manager.file), "pid": pid}
        print_json({"installed": installed, "running": running, **facts})
    elif not installed:
        print_text(f"No service is installed for {home.path}; `anet service install` adds one.")
    elif running:
        print_text(f"{manager.name} runs the daemon (pid {pid}), from {manager.file}.")
    elif pid:
        print_text(
            f"{manager.name} is installed, but the daemon (pid {pid}) was started without it; "
            "`anet restart --drain` hands it over."
        )
    else:
        print_text(f"{manager.name} is installed and stopped; `anet up` starts it.")
    raise typer.Exit(0 if running else 1)

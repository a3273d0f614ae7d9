"""Released migrations keep their numbers and their text. test_homes.py checks their effect."""

import tomllib

from tests.release.releases import ROOT


def migration_folders(source):
    """The text of each file by its name, for each `migrations` folder in the wheel."""
    build = tomllib.loads((source / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    return {
        folder.relative_to(source): {f.name: f.read_bytes() for f in sorted(folder.iterdir())}
        for package in build["targets"]["wheel"]["packages"]
        for folder in (source / package).rglob("migrations")
    }


def test_each_released_migration_is_there_unchanged(release):
    released, today = migration_folders(release.source), migration_folders(ROOT).values()
    assert len(released) >= 5  # The hub's for each engine, a journal's, a channel's, the gateway's.
    for folder, files in released.items():
        # A folder may move, so it is looked for by what it holds.
        kept = any(files.items() <= others.items() for others in today)
        assert kept, f"A released migration of {folder} is changed or gone; add a new one instead."


def test_migrations_are_numbered_from_one_without_a_gap_or_a_double():
    """A database stores how many it has had, so a file's place in the order is its number."""
    for folder, files in migration_folders(ROOT).items():
        numbers = [name.partition("_")[0] for name in files]
        assert numbers == [f"{number:04}" for number in range(1, len(files) + 1)], folder

import base64
import os

import pytest

AGENT = 'id = "up"\nname = "Up"\nagent_type = "process"\n[command]\npath = "tr"\nargs = [%s]\n'


@pytest.fixture
async def system(dial, token):
    return await dial(await token(sys=True))


async def test_reading_inside_a_working_directory(system, project):
    (project / "notes.txt").write_text("hi")
    (project / ".hidden").mkdir()
    (project / "link").symlink_to("notes.txt")
    assert [e["name"] for e in (await system.result("listDirectory"))["entries"]] == ["echo"]
    entries = (await system.result("listDirectory", path=str(project)))["entries"]
    assert [(e["name"], e["type"], e["isHidden"]) for e in entries] == [
        (".hidden", "directory", True),
        ("link", "file", False),
        ("notes.txt", "file", False),
    ]
    file = await system.result("readFile", path="~/echo/link")
    assert (base64.b64decode(file["content"]), file["mimeType"]) == (b"hi", "text/plain")


async def test_nothing_outside_is_reached(system, project, home):
    (project / "keys").symlink_to(home.path)
    (project / "big").write_bytes(bytes(10 * 2**20 + 1))
    os.mkfifo(project / "pipe")
    expected = {
        str(home.config_file): 403,
        "~/echo/keys/config.json": 403,
        "~/echo/../home/config.json": 403,
        f"~/echo/{home.config_file}": 403,
        f"{project}-next-door/file": 403,
        "~/echo/absent": 404,
        "~/echo/big": 413,
        "~/echo/pipe": 400,
        "~/echo": 400,
        "~/echo/\0": 400,
    }
    assert {path: await system.code("readFile", path=path) for path in expected} == expected
    assert await system.code("listDirectory", path="~/echo/keys") == 403
    assert await system.code("discoverAgents", path=str(project.parent)) == 403
    assert "keys" not in str(await system.result("listDirectory", path="~/echo"))


async def test_a_token_reads_only_its_own_agents_folders(client, dial, token, tmp_path, project):
    (tmp_path / "other").mkdir()
    await client.create_node(alias="other", runtime="echo", workdir=tmp_path / "other")
    raw = await dial(await token(sys=True, agents=["other"]))
    assert await raw.code("listDirectory", path=str(project)) == 403


async def test_only_the_owners_device_registers_a_new_command(system, device, project):
    file = project / "up/aginx.toml"
    file.parent.mkdir()
    file.write_text(AGENT % '"a-z", "A-Z"')
    (project / "aginx.toml").write_text("id = ")
    broken, found = (await system.result("discoverAgents"))["agents"]
    assert (broken["available"], "not valid TOML" in broken["error"]) == (False, True)
    assert (found["id"], found["available"], found["registered"]) == ("up", True, False)

    assert await system.code("registerAgent", configPath=str(file)) == -32600
    for raw in (device, system):
        registered = await raw.result("registerAgent", configPath=found["configPath"])
        assert (registered["agentId"], registered["name"]) == ("up", "Up")
    assert (await system.result("prompt", agent="up", message="hi"))["response"] == "HI\n"

    file.write_text(AGENT % '"--yolo"')
    assert await device.code("registerAgent", configPath=str(file)) == -32600
    file.write_text('folder = "/usr"\n' + AGENT % "")
    assert await device.code("registerAgent", configPath=str(file)) == 403


async def test_an_agents_own_access_narrows_a_public_gateway(gateway, dial, token, client):
    await client.create_node(
        alias="shy", runtime="command", command=["cat"], cli={"access": "private"}
    )
    await gateway.start(access="public")
    stranger = await dial()
    assert [agent["id"] for agent in (await stranger.result("listAgents"))["agents"]] == ["echo"]
    assert await stranger.code("prompt", agent="shy", message="x") == -32601
    await (await dial(await token())).result("prompt", agent="shy", message="x")

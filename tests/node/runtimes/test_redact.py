import pytest

from node.runtimes.support.redact import redact


@pytest.mark.parametrize(
    ("name", "value", "said", "shown"),
    [
        ("DB_URL", "db://ada:hunter22@db/x", "ada:hunter22@db", "ada:[DB_URL]@db"),
        ("DB_URL", "db://ada:hunter%4022@db/x", "bad hunter@22", "bad [DB_URL]"),
        ("DSN", "host=db password=hunter22 user=ada", "bad hunter22", "bad [DSN]"),
        ("API", "https://api.example/v1?key=hunter22&x=1", "?key=hunter22", "?key=[API]"),
        ("DB_PASS", "hunter22", "bad hunter22", "bad [DB_PASS]"),
        ("AUTHORIZATION", "Bearer abc", "sent Bearer abc", "sent [AUTHORIZATION]"),
        ("GIT_AUTHOR_NAME", "someone", "by someone", "by someone"),
        ("MAX_TOKENS", "100000", "over 100000", "over 100000"),
        ("API", "http://localhost:123456/x", "port 123456", "port 123456"),
    ],
)
def test_secrets_in_the_environment_are_hidden_and_nothing_else(name, value, said, shown):
    assert redact(said, {name: value}) == shown

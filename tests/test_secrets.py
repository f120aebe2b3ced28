import json

import pytest

from goalkit.secrets import secret_hider

VALUE = "made-up-value-123"


@pytest.mark.parametrize("name", ["DEPLOY_TOKEN", "OPENAI_API_KEY", "PGPASSWORD", "aws_secret_access_key", "GH_PAT"])
def test_a_secret_is_known_by_its_name(name):
    assert secret_hider({name: VALUE})(f"Using {VALUE}.") == f"Using [hidden {name}]."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, VALUE) for name in ("PATH", "PWD", "GOALKIT_KEY", "GIT_AUTHOR_NAME", "KEYBOARD", "TOKEN_FILE")),
        ("MAX_TOKENS", "100000000"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("USE_AUTH", "true"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key.json"),
    ],
)
def test_other_values_stay(name, value):
    assert secret_hider({name: value})(value) == value


def test_only_the_password_of_a_url_is_hidden():
    url = "postgresql://me:p%40ssw0rd-1@localhost/db"
    assert secret_hider({"DB": url})(f"{url} p@ssw0rd-1") == "postgresql://me:[hidden DB]@localhost/db [hidden DB]"


@pytest.mark.parametrize("value", ['made\\up"value', "made'up\"value", "made\\up-välue"])
def test_a_secret_is_hidden_as_a_traceback_spells_it(value):
    assert secret_hider({"A_TOKEN": value})(repr(KeyError(value))) == "KeyError('[hidden A_TOKEN]')"


def test_a_secret_is_hidden_when_it_is_escaped_or_split_into_lines():
    key = f'{VALUE}"a\n{VALUE[::-1]}'
    hide = secret_hider({"SIGNING_KEY": key, "A_TOKEN": VALUE[:10]})
    assert hide(json.dumps(key)) == '"[hidden SIGNING_KEY]"'
    assert hide("+" + key.replace("\n", "\n+")) == "+[hidden SIGNING_KEY]\n+[hidden SIGNING_KEY]"

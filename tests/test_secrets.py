import json
import random
import re
import string

import pytest

from goalkit.secrets import hide_passwords, secret_hider, without_secrets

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


def random_text(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


RANDOM = random_text(36)
hide = secret_hider({})
# Each stands for a tool's output that is stored as JSON, as a repr, or as JSON inside JSON.
ESCAPES = pytest.mark.parametrize("escaped", [str, json.dumps, repr, lambda text: json.dumps(json.dumps(text))])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SSHPASS", "{}"),
        ("NEXUS_CREDS", "deploy:{}"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=payments,api-key={}"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20{}"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: {}"),
        ("DB", "host=db password={} dbname=shop"),
        ("DB", "password={}"),
        ("DB", "Server=db;Password={};Database=shop"),
        ("DB", "jdbc:sqlserver://db;user=sa;password={}"),
        ("DB", "postgresql://db/shop?sslmode=require&password={}"),
        ("CACHE", "redis://:{}@cache:6379"),
        ("REMOTE", "https://{}@git.test/shop.git"),
        ("GOALKIT_JUDGE_KEY", "{}"),
    ],
)
def test_a_secret_inside_a_variable_is_hidden_alone_and_reaches_no_check(name, value):
    environment = {name: value.format(VALUE), "PATH": "/bin", "USE_AUTH": "1", "TOKEN_FILE": "token.txt"}
    assert secret_hider(environment)(f"Using {VALUE}.") == f"Using [hidden {name}]."
    assert [*without_secrets(environment)] == ["PATH", "USE_AUTH", "TOKEN_FILE"]


def test_a_secret_too_short_to_hide_still_reaches_no_check():
    assert without_secrets({"PGPASSWORD": "1234", "DB": "mysql://me:pw@db"}) == {}


@ESCAPES
@pytest.mark.parametrize(
    "secret",
    [
        *(prefix + RANDOM for prefix in ("ghp_", "github_pat_", "sk-", "sk-ant-api03-", "sk_live_", "glpat-", "AIza")),
        *(prefix + RANDOM for prefix in ("xoxb-1234-", "npm_", "xai-")),
        "hf_" + random_text(34, string.ascii_letters),
        "AKIA" + random_text(16, string.ascii_uppercase + "234567"),
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    ],
)
def test_a_token_is_known_by_its_shape(secret, escaped):
    assert hide(escaped(f"got\n{secret} and ({secret})")) == escaped("got\n[hidden token] and ([hidden token])")


@ESCAPES
@pytest.mark.parametrize("margin", ["", "+", "    ", "    12\t"])
def test_a_private_key_is_hidden_with_any_margin_and_also_if_it_is_cut_short(margin, escaped):
    body = ["Proc-Type: 4,ENCRYPTED", "", random_text(64), random_text(63) + "/", "q1Zx9A=="]
    lines = [
        f"{margin}{line}\n" for line in ("-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----")
    ]
    assert hide(escaped("".join(lines))) == escaped(f"{lines[0][:-1]}[hidden private key]{lines[-1][len(margin) :]}")
    assert hide(escaped("".join(lines[:4]) + "Done.")) == escaped(f"{lines[0][:-1]}[hidden private key]\nDone.")


@ESCAPES
@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("PAYMENTS_API_KEY={}", "dummy-0a1b2c3d4e5f"),
        ("export DB_PASSWORD={}", "correcthorsebattery"),
        ("+STRIPE_KEY_LIVE={}", VALUE),
        ("     3\tDB_PASS={}", "p@ss;w0rd&(x"),
        ("./.env:3:SESSION_SECRET={}", "correct-horse-battery"),
        ("PIN_PASSWORD={}", "84120937"),
        ('ADMIN_PASSWORD="{}"', "correct horse battery"),
        ("SECRET_KEY = '{}'", "django-insecure-x7#k(2m$q!9z"),
        ("docker run -e API_TOKEN={} app", VALUE),
        ("aws_secret_access_key = {}", RANDOM + "/x+Q"),
        ("  password: {}", "Summer2024"),
        ("  password: {}", "opensesame"),
        ("  - POSTGRES_PASSWORD: {}  # the shop's", "open-sesame!"),
        ("adminPassword: '{}'", "opensesame"),
        ('{{"user": "me", "password": "{}"}}', "84120937"),
        ("spring.datasource.password={}", "opensesame"),
        ("spring.datasource.password={}", "s3cr3t-value"),
        ('{{"apiKey": "{}", "id": 1}}', RANDOM),
        ('{{"client_secret":"{}"}}', VALUE),
        ("os.environ['API_KEY'] = '{}'", RANDOM),
        ("//registry.test/:_authToken={}", RANDOM),
        ('curl -H "Authorization: Bearer {}"', RANDOM),
        ("Authorization: Basic {}", "ZGVwbG95Omh1bnRlcjI="),
        ("x-api-key: {}", RANDOM),
        ("GET /v1/orders?access_token={}&page=2", RANDOM),
        ("login --password {} --verbose", VALUE),
        ("mysql://shop:{}@db/shop", "hunter"),
        ("postgresql://shop:{}@db/shop", "hun/t@er"),
        ("git clone https://{}@git.test/shop", RANDOM),
        ("psql 'host=db password={} user=shop'", "opensesame"),
        ("Server=db;Pwd={};", "opensesame"),
    ],
)
def test_a_secret_is_known_by_the_name_beside_it(line, secret, escaped):
    hidden = hide(escaped(f"A=1\n{line.format(secret)}\nB=2"))
    assert re.sub(r"\[hidden [^]]+]", "?", hidden) == escaped(f"A=1\n{line.format('?')}\nB=2")
    assert hide(hidden) == hidden


ORDINARY = f"""
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
sha512-{RANDOM}== 550e8400-e29b-41d4-a716-446655440000
token = lexer.next()
token = base64_token
token: Token2Type
password: str | None = None
    password: SecretStr
    password: bytearray | None
    password: candidate,
    password: userpassword
    password = candidate
password = request.form["password1"]
connect(host=host, password=password1, user=user)
if password == "hunter2hunter2x" or Token::Ident2Kind:
sk-learn, sk-learn-is-a-python-library, task-{RANDOM}
API_KEY=your-api-key-here
API_KEY=${{API_KEY}}
API_KEY=$OTHER_KEY
    SECRET_KEY=settings.SECRET_KEY,
SECRET_KEY = os.environ["SECRET_KEY"]
TOKEN_URL=https://auth.test/v2/token
MAX_TOKENS=100000000
CACHE_KEY=build-9fceb02d0ae598e9
SSH_KEY=~/.ssh/id_ed25519
GITHUB_TOKEN=ghp_{"x" * 36}
GITHUB_TOKEN: ${{{{ secrets.GITHUB_TOKEN }}}}
{{"key": "9fceb02d0ae598e95dc970b7", "nextPageToken": "{RANDOM}", "password": "Enter your password"}}
tests/test_auth.py::test_login2_works PASSED
src/token.c:12345678:error
f"postgresql://{{user}}:{{password}}@{{host}}" https://user:password@host ssh://git@git.test:22/x
https://registry.test:8443/@scope/name https://git.test/me@mail.test
if line.startswith("-----BEGIN PRIVATE KEY-----"): return parse(line)
The Bearer authentication scheme; pass --token <token> to it. Your password: something memorable.
\x1b[32m3 passed\x1b[0m: 验证密码 🎉
"""


@ESCAPES
def test_ordinary_text_stays(escaped):
    assert hide(escaped(ORDINARY)) == escaped(ORDINARY)


@ESCAPES
def test_a_colour_code_does_not_split_a_secret(escaped):
    red, plain = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"
    text = f"{red}made{plain}{VALUE[4:]} {red}ghp_{plain}{RANDOM} DB_{red}PASSWORD{plain}=opensesame{plain}"
    hidden = f"{red}[hidden A_TOKEN] {red}[hidden token] DB_{red}PASSWORD{plain}=[hidden DB_PASSWORD]{plain}"
    assert secret_hider({"A_TOKEN": VALUE})(escaped(text.replace(" DB", "\nDB"))) == escaped(
        hidden.replace(" DB_\x1b", "\nDB_\x1b")
    )


def test_a_secret_of_the_environment_keeps_its_name_and_secrets_that_overlap_are_hidden_whole():
    hide = secret_hider({"A_TOKEN": f"ghp_{RANDOM}", "B_TOKEN": "first-overlap", "C_TOKEN": "overlap-second"})
    assert hide(f"API_KEY=ghp_{RANDOM} first-overlap-second") == "API_KEY=[hidden A_TOKEN] [hidden B_TOKEN]"


def test_the_environment_is_read_when_the_hider_is_made(monkeypatch):
    before = secret_hider()
    monkeypatch.setenv("A_TOKEN", VALUE)
    assert (before(VALUE), secret_hider()(VALUE)) == (VALUE, "[hidden A_TOKEN]")


@pytest.mark.parametrize(
    "text",
    ["postgresql://me:{}@db/x", "postgresql://db/x?password={}&a=b", "host=db password={}", "Server=db;Password={};"],
)
def test_even_a_plain_password_is_not_shown(text):
    assert hide_passwords(text.format("postgres")) == text.format("***")
    assert hide_passwords(text.format("[hidden DB]")) == text.format("[hidden DB]")

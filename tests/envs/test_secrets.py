import base64
import html
import json
import random
import string
from urllib.parse import quote, quote_plus

import pyotp
import pytest

from memonaut.core.errors import ActionError
from memonaut.envs import Action, Box, Element, InputError, Observation, Secret, Segment
from memonaut.envs.security.placeholders import check_placeholders
from memonaut.envs.security.secret_fields import classify_secret_field
from memonaut.envs.security.secrets import SecretStore

URL = "https://shop.example/login"
PASSWORD = "Pä<s&w\"ö€rd'/7"
TOTP_SEED = "JBSWY3DPEHPK3PXP" * 2
API_TOKEN = "ghp_" + "a1B2" * 9


def create_store(value, name="key"):
    return SecretStore({name: Secret(value, "shop.example")})


def create_field(label, value="", state=(), element_id=0, role="textbox"):
    return Element(element_id, role, label, Box(0, 0, 9, 9), element_id, value, state)


def encode_base64(text, encoding="utf-8"):
    return base64.b64encode(text.encode(encoding)).decode()


def test_random_secret_is_redacted_once_in_each_url_encoding():
    rng = random.Random(0)
    alphabet = string.ascii_letters + string.punctuation + " é漢"
    for _ in range(40):
        value = "k7" + "".join(rng.choices(alphabet, k=rng.randint(6, 20))) + "z"
        secret_store = create_store(value)
        for echo in (value, value.upper(), quote(value), quote_plus(value), quote(quote(value))):
            assert secret_store.redact_text(secret_store.redact_text(f"<{echo}>")) == "<{{key}}>", value


@pytest.mark.parametrize(
    "echo",
    [
        quote_plus(PASSWORD, encoding="cp1252"),
        quote_plus(PASSWORD, encoding="iso8859-15"),
        quote_plus(PASSWORD, encoding="shift_jis", errors="xmlcharrefreplace"),
        json.dumps(PASSWORD)[1:-1],
        json.dumps(PASSWORD, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("<", "\\u003c"),
        html.escape(PASSWORD),
        html.escape(html.escape(PASSWORD)),
        html.escape(PASSWORD).replace("ä", "&auml;").replace("€", "&#8364;"),
        PASSWORD.encode().decode("cp1252"),
        PASSWORD.encode().hex(),
        encode_base64(PASSWORD),
    ],
)
def test_escaped_echo_is_redacted(echo):
    assert create_store(PASSWORD).redact_text(f"[{echo}]") == "[{{key}}]"


@pytest.mark.parametrize("username", ["a", "an", "ann"])
@pytest.mark.parametrize("value", ["hunter22>>???", "admin", "Päss-7731"])
def test_base64_of_credentials_is_redacted_at_each_alignment(username, value):
    secret_store = create_store(value)
    encoded = encode_base64(f"{username}:{value}")
    for echo in (encoded, quote(encoded, safe=""), encoded.replace("+", "-").replace("/", "_")):
        remainder = secret_store.redact_text(echo).removesuffix("{{key}}")
        assert len(remainder) <= len(encode_base64(f"{username}:"))
        assert remainder != echo


def test_short_secret_is_redacted_only_as_a_whole_word():
    assert create_store("12", "pin").redact_text("PIN 12, order 3125, 12.50") == "PIN {{pin}}, order 3125, 12.50"


def test_password_that_spells_its_placeholder_does_not_nest():
    secret_store = SecretStore()
    secret_store.learn_password("password", URL)
    assert secret_store.redact_text(secret_store.redact_text("Password: password")) == "Password: {{password}}"


def test_repr_of_a_secret_omits_its_value():
    assert "hunter2" not in repr(Secret("hunter2", "example.com"))


@pytest.mark.parametrize(
    "template, value",
    [
        ("Log in as anna with password %s", "Tr0ub4dor&3"),
        ("Log in as anna with the password %s.", "swordfish"),
        ('Sign in. My user ID is "anna" and my password is "%s".', "two words"),
        ("Log in as anna, password %s, then open the inbox", "quartz-Lantern-58"),
        ("Log in as admin / %s, then find the contact address", "admin"),
        ("Log in with anna/%s", "s3cret!"),
        ("Sign in: anna@shop.example / %s", "pw-7Kx"),
        ("Credentials anna:%s", "hunter22"),
        ("username/password: anna/%s", "letmein"),
        ("Use anna / %s to log in", "letmein"),
        ('With "%s" as the password, authenticate as "anna".', "x9"),
        ("New user: anna; password: %s", "Zk3mQ8rTb1"),
        ("The password for the shop is %s", "hunter22"),
        ("Change my password to %s", "Winter2031"),
        ("My passphrase is %s.", "correct horse battery staple"),
        ("Could you log in with pw=%s?", "abc123"),
        ("Log in as anna with %s", "swordfish99"),
        ("Log in, user anna, pass %s", "hunter22"),
        ("Log in with the credentials anna and %s", "hunter22"),
        ("Melde dich an, das Passwort ist %s", "Geheim#1"),
        ("Open https://anna:%s@shop.example/orders", "hunter22"),
    ],
)
def test_password_in_a_task_becomes_a_typable_placeholder(template, value):
    secret_store = SecretStore()
    protected_task = secret_store.protect_task(template % value)
    assert protected_task == template % "{{password}}"
    assert secret_store.protect_task(protected_task) == protected_task
    assert secret_store.fill_placeholders("{{password}}", URL) == value


@pytest.mark.parametrize(
    "task, expected",
    [
        ("Pay with 4111 1111 1111 1111, CVV 737", "Pay with {{card_number}}, CVV {{card_code}}"),
        ("Card number: 1234-5678-9012-3456, security code is 0912", "Card number: {{card_number}}, security code is {{card_code}}"),
        ("Enter the one-time code 482 913", "Enter the one-time code {{one_time_code}}"),
        ("Pay with 4111111111111111 12/29 123", "Pay with {{card_number}} 12/29 {{card_code}}"),
        ("The code from the SMS is 482913", "The code from the SMS is {{one_time_code}}"),
        ("Log in with the code 482913", "Log in with the code {{one_time_code}}"),
        ("Set the API key to Zx81-k2J9-qq07", "Set the API key to {{token}}"),
        (f"Save {API_TOKEN} in the settings", "Save {{token}} in the settings"),
        ("My PIN is 4821. Order 4821 nails", "My PIN is {{pin}}. Order 4821 nails"),
        ("Change the password from old-Pass1 to new-Pass2", "Change the password from {{password}} to {{password2}}"),
    ],
)  # fmt: skip
def test_other_secrets_in_a_task_become_placeholders(task, expected):
    assert SecretStore().protect_task(task) == expected


@pytest.mark.parametrize(
    "task",
    [
        "Reset the password for anna",
        "Find the password policy and summarise it",
        'Create a ticket "password reset emails fail"',
        "Tell me whether the password is wrong.",
        "Log in and go to Settings / Users",
        "Open the Log in / Register page",
        "Log in with Google",
        "Log in as anna42 and open order A17x9",
        "Log in at 10:30 and open http://shop.example:8000/a/b",
        "Find order 1234 5678 9012 3456",
        "Buy the token ring adapter and pin it",
    ],
)
def test_task_without_a_secret_is_unchanged(task):
    assert SecretStore().protect_task(task) == task


@pytest.mark.parametrize("password", ["admin", "anna", "orange", "shop"])
def test_plain_word_password_leaves_addresses_and_paths_intact(password):
    secret_store = SecretStore()
    secret_store.protect_task(f"Log in as anna with password {password}")
    text = f"Write to {password}@shop.example or see https://{password}.example/{password}/ for anna"
    assert secret_store.redact_text(text) == text
    assert secret_store.redact_text(f"/in?user=anna&pass={password}") == "/in?user=anna&pass={{password}}"


def test_password_equal_to_the_username_is_replaced_only_in_the_password_field():
    secret_store = SecretStore()
    secret_store.protect_task("Log in as admin / admin")
    page = Observation(URL, elements=(create_field("User"), create_field("Key", state=("password",), element_id=1)))
    values = [secret_store.redact_action(Action("type", element, "admin"), page).value for element in (0, 1)]
    assert values == ["admin", "{{password}}"]


@pytest.mark.parametrize(
    "label, kind",
    [
        ("Password *", "password"),
        ("Card number", "card_number"),
        ("CVC", "card_code"),
        ("One-time password", "one_time_code"),
        ("Enter the 6-digit code", "one_time_code"),
        ("api_key", "token"),
        ("Password hint", None),
        ("Token name", None),
        ("Name on card", None),
        ("Loyalty card number", None),
        ("Email address to reset the password", None),
        ("Shipping", None),
    ],
)
def test_text_field_is_classified_by_its_label(label, kind):
    assert classify_secret_field(create_field(label)) == kind


def test_reference_that_a_page_showed_is_no_secret_under_an_ambiguous_label():
    secret_store = SecretStore()
    secret_store.redact_observation(Observation(URL, segments=(Segment("Locker PIN: 778812", Box(0, 0, 9, 9), 0, 0),)))
    secret_store.learn_typed_text("778812", create_field("Locker PIN"), URL)
    secret_store.learn_typed_text("990011", create_field("Locker PIN"), URL)
    assert secret_store.redact_text("778812, 990011") == "778812, {{pin}}"


@pytest.mark.parametrize("text", ["{{CODE}}", "Code: {{CODE}}."])
def test_undeclared_placeholder_is_an_error_that_names_it(text):
    with pytest.raises(ActionError, match="--secret CODE@SITE"):
        create_store("hunter22").fill_placeholders(text, URL)
    with pytest.raises(InputError, match="--secret CODE@SITE"):
        check_placeholders(text, ["key"])


def test_escaped_placeholder_is_typed_as_text():
    secret_store = SecretStore()
    check_placeholders(r"Add \{{Stub}}", [])
    assert secret_store.protect_task(r"Add \{{Stub}}") == "Add {{Stub}}"
    assert secret_store.fill_placeholders("{{Stub}}", URL) == "{{Stub}}"


def test_placeholder_that_a_field_already_has_is_typed_as_text():
    secret_store = SecretStore()
    secret_store.redact_observation(Observation(URL, elements=(create_field("Source", "{{Infobox}} Old"),)))
    assert secret_store.fill_placeholders("{{Infobox}} New", URL) == "{{Infobox}} New"


def test_password_of_a_task_is_bound_to_the_first_site_that_gets_it():
    secret_store = SecretStore()
    secret_store.protect_task("Log in with password hunter22")
    with pytest.raises(ActionError, match="in a URL"):
        secret_store.fill_url("https://other.example/?q={{password}}")
    secret_store.fill_placeholders("{{password}}", URL)
    with pytest.raises(ActionError, match=r"is for shop\.example"):
        secret_store.fill_placeholders("{{password}}", "https://other.example/")


def test_password_of_a_url_is_restored_only_for_its_own_site():
    secret_store = SecretStore()
    url = secret_store.protect_task("https://anna:p%40ss-1@shop.example/")
    assert secret_store.fill_url(url) == "https://anna:p%40ss-1@shop.example/"
    with pytest.raises(ActionError, match=r"is for shop\.example"):
        secret_store.fill_url(url.replace("shop", "other"))


@pytest.mark.parametrize(
    "name, value",
    [("SHOP_TOTP", "jbsw y3dp ehpk 3pxp " * 2), ("SECOND", f"otpauth://totp/Shop:anna?secret={TOTP_SEED}")],
)
def test_totp_seed_is_typed_as_its_current_code(name, value):
    secret_store = create_store(value, name)
    placeholder = "{{" + name + "}}"
    code = secret_store.fill_placeholders(placeholder, URL)
    assert pyotp.TOTP(TOTP_SEED).verify(code, valid_window=1)
    assert secret_store.redact_text(f"{code} / {TOTP_SEED}") == f"{placeholder} / {placeholder}"


@pytest.mark.parametrize("value", ["not-base32-189", "otpauth://totp/x189", f"otpauth://hotp/x189?secret={TOTP_SEED}"])
def test_invalid_totp_seed_is_refused_without_its_value(value):
    with pytest.raises(InputError, match="not a TOTP seed") as error:
        create_store(value, "TOTP")
    assert "189" not in str(error.value)

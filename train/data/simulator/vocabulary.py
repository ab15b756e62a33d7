"""The simulator's word lists, and random values for its fields."""

import random
import tomllib
from collections.abc import Callable
from importlib.resources import files

from faker import Faker
from faker.providers.lorem.en_US import Provider as EnglishWords

SCHEMA = tomllib.loads((files(__package__) / "schema.toml").read_text("utf-8"))
WORDING = tomllib.loads((files(__package__) / "wording.toml").read_text("utf-8"))
NOUNS = EnglishWords.parts_of_speech["noun"]
ADJECTIVES = EnglishWords.parts_of_speech["adjective"]
VERBS = EnglishWords.parts_of_speech["verb"]
POOL_SIZE = 1500  # values of each kind
TITLE_PATTERNS = (
    "{a} {n}", "{a} {n}", "{n} {m}", "{v} the {n}", "{n} for {a} {m}", "{v} {a} {n} in the {m}", "{n} does not {v}",
    "{n} and {m}", "{a} {n} {m}", "{n}", "{n} on the {a} {m}", "how to {v} a {n}",
)  # fmt: skip


def choose_alternative(alternatives: str, rng: random.Random) -> str:
    """Return one of the "|"-separated `alternatives`."""
    return rng.choice(alternatives.split("|"))


def capitalize_first(text: str) -> str:
    """Return `text` with its first character in upper case, and the others unchanged."""
    return text[:1].upper() + text[1:]


def pluralize_noun(noun: str) -> str:
    """Return the regular English plural of `noun`."""
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    if noun.endswith(("s", "x", "ch", "sh")):
        return f"{noun}es"
    return f"{noun}s"


def _create_title(rng: random.Random) -> str:
    words = {"a": rng.choice(ADJECTIVES), "n": rng.choice(NOUNS), "m": rng.choice(NOUNS), "v": rng.choice(VERBS)}
    title = rng.choice(TITLE_PATTERNS).format(**words)
    return title.title() if rng.random() < 0.25 else capitalize_first(title)


class ValuePool:
    """Values by kind, generated once, since Faker is slower than the rest of the simulator."""

    def __init__(self) -> None:
        fake = Faker("en_US", use_weighting=False)
        fake.seed_instance(0)
        rng = random.Random(0)
        generators: dict[str, Callable[[], object]] = {
            "title": lambda: _create_title(rng),
            "document": lambda: _create_title(rng),
            "sentence": lambda: fake.sentence().removesuffix(rng.choice(["", "."])),
            "word": lambda: rng.choice([str.lower, str.lower, str.capitalize])(rng.choice(NOUNS)),
            "person": lambda: rng.choice([fake.first_name(), *[f"{fake.first_name()} {fake.last_name()}"] * 3]),
            "user": lambda: rng.choice([fake.user_name(), fake.first_name().lower(), fake.first_name()]),
            "first_name": fake.first_name,
            "last_name": fake.last_name,
            "email": fake.safe_email,
            "phone": lambda: fake.numerify(rng.choice(["555-0###", "+44 20 7946 0###", "0## ### ####"])),
            "city": fake.city,
            "street": fake.street_address,
            "postcode": fake.postcode,
            "company": lambda: f"{fake.last_name()} {rng.choice(NOUNS).title()}",
            "url": lambda: f"https://{fake.domain_word()}.example/{rng.choice(NOUNS)}",
            "domain": lambda: f"{fake.domain_word()}.example",
            "money": lambda: f"{rng.randint(1, 900)}{rng.choice(['', fake.numerify('.##'), '.50'])}",
            "count": lambda: rng.randint(2, 200),
            "year": lambda: rng.randint(1900, 2026),
            "date": lambda: f"{rng.randint(2019, 2028)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "code": lambda: fake.bothify(rng.choice(["??-####", "%#####", "?###", "???-##-?"])).upper(),
            "version": lambda: fake.numerify(rng.choice(["%.#", "%.#.#"])),
            "job": lambda: fake.job().partition(",")[0],
            "password": lambda: rng.choice(["{{password}}", "{{password}}", fake.password(special_chars=False)]),
        }
        self._values = {kind: [str(generate()) for _ in range(POOL_SIZE)] for kind, generate in generators.items()}

    def sample_value(self, kind: str, rng: random.Random) -> str:
        """Return a value of `kind`, such as "email"."""
        return rng.choice(self._values[kind])

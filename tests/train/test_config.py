import sys

import pytest

from memonaut.envs import InputError
from memonaut.train.engine.config import parse_config
from memonaut.train.stage_b import StageBConfig


@pytest.fixture
def parse_file(tmp_path, monkeypatch):
    """Returns the config from a TOML file with `content`, and from `flags`."""

    def parse_content(content, *flags):
        (tmp_path / "config.toml").write_bytes(content)
        monkeypatch.setattr(sys, "argv", ["stage_b.py", *flags, "--config", str(tmp_path / "config.toml")])
        return parse_config(StageBConfig, "")

    return parse_content


def test_flags_override_the_file(parse_file):
    config = parse_file(b"\xef\xbb\xbfMax-Steps = 7\r\n\r\nseed = 1\r\n", "--seed", "2")
    assert (config.max_steps, config.seed) == (7, 2)


def test_list_in_the_file_is_joined_by_commas(parse_file):
    assert parse_file(b"without = ['roles', 'gate']").without == "roles,gate"


@pytest.mark.parametrize(
    "content, expected",
    [
        (b"steps = 1", "no use for 'steps'"),
        (b"seed = {a = 1}", "a number"),
        (b"seed: 1", "not TOML"),
        (b"without = 'x'", "no part"),
    ],
)
def test_invalid_file_error_names_the_cause(parse_file, content, expected):
    with pytest.raises(InputError, match=expected):
        parse_file(content)

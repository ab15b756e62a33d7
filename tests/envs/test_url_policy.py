"""The policy as functions. No test makes a request, and names resolve through `ADDRESSES_BY_HOST`."""

import pytest

from memonaut.envs import InputError
from memonaut.envs.security.upstream_proxy import find_upstream_proxy
from memonaut.envs.security.url_policy import UrlPolicy
from memonaut.envs.security.urls import Site, parse_url

ADDRESSES_BY_HOST = {
    "shop.example": ["93.184.216.34"],
    "nas.example": ["192.168.1.5"],
    "mixed.example": ["93.184.216.34", "10.0.0.1"],
}


def create_policy(start_url, allowed_domains=None):
    allowed_sites = allowed_domains and map(Site.parse, allowed_domains)
    return UrlPolicy(start_url, allowed_sites, lambda host: ADDRESSES_BY_HOST.get(host, []))


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "127.1", "2130706433", "0x7f.1", "0.0.0.0", "localhost", "LOCALHOST.", "app.localhost"),
        *("10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "nas.example", "mixed.example"),
        *("[::1]", "[fe80::1]", "[fd00::1]", "[::ffff:127.0.0.1]", "[64:ff9b::a00:1]", "shop.example@127.0.0.1"),
    ],
)
def test_private_address_is_refused_after_a_public_start(host):
    assert "private address" in create_policy("https://shop.example/").find_refusal(parse_url(f"http://{host}:8080/"))


@pytest.mark.parametrize(
    "start_url, url",
    [
        ("https://shop.example/", "https://93.184.216.34/"),
        ("http://nas.example/", "http://127.0.0.1/"),
        ("about:blank", "https://shop.example/"),
    ],
)
def test_public_url_and_private_url_after_a_private_start_are_allowed(start_url, url):
    assert create_policy(start_url).find_refusal(url) is None


@pytest.mark.parametrize(
    "allowed_domain, url, is_allowed",
    [
        ("shop.example", "https://cdn.shop.example/a", True),
        ("*.Shop.Example", "http://shop.example./", True),
        ("bücher.example", "https://bücher.example/", True),
        ("shop.example", "https://evilshop.example/", False),
        ("shop.example", "https://shop.example.evil.test/", False),
        ("shop.example", "https://shop.example@evil.test/", False),
        ("shop.example", "https://evil.test\\@shop.example/", False),
        ("shop.example:8443", "https://shop.example/", False),
        ("https://shop.example", "http://shop.example/", False),
    ],
)
def test_allow_list_matches_whole_domains(allowed_domain, url, is_allowed):
    refusal = create_policy("https://shop.example/", [allowed_domain]).find_refusal(parse_url(url))
    assert (refusal is None) == is_allowed


def test_name_that_resolves_only_at_the_second_lookup_is_checked_again():
    answers = iter([[], ["127.0.0.2"]])
    url_policy = UrlPolicy("about:blank", resolver=lambda host: next(answers))
    with pytest.raises(PermissionError, match="private address"):
        url_policy.authorize_connection("http://late.example:80")


@pytest.mark.parametrize(
    "host, is_proxied",
    [
        ("shop.example", True),
        ("localhost", False),
        ("127.0.0.1", False),
        ("a.corp.example", False),
        ("10.1.2.3", False),
    ],
)
def test_upstream_proxy_is_skipped_for_loopback_and_no_proxy(monkeypatch, host, is_proxied):
    monkeypatch.setenv("http_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "*.corp.example, 10.0.0.0/8")
    assert (find_upstream_proxy(f"http://{host}:80") is not None) == is_proxied


@pytest.mark.parametrize("url", ["example.com", "", "http://", "ftp://example.com/", "localhost:8000"])
def test_error_for_a_malformed_url_shows_the_expected_scheme(url):
    with pytest.raises(InputError, match="http"):
        parse_url(url)


@pytest.mark.parametrize(
    "url", ["ftp://anna:hunter22@example.com/", "anna:hunter22@example.com", "http://anna:hunter22@"]
)
def test_error_for_a_malformed_url_omits_its_password(url):
    with pytest.raises(InputError) as error:
        parse_url(url)
    assert "hunter22" not in str(error.value)

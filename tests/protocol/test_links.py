import pytest

from oris.common.errors import OrisError
from oris.protocol.links import Link


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "lab.example"])
def test_a_link_reads_back(host):
    link = Link(host, 4000, "secret", "0f" * 32)
    assert Link.parse(f" {link.text}\n") == link


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
def test_a_link_to_loopback_needs_no_fingerprint(host):
    assert Link.parse(f"oris://{host}:1/secret").text == f"oris://{host}:1/secret"


def test_printing_a_link_hides_its_key():
    assert "secret" not in f"{Link('lab.example', 4000, 'secret')}"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "does not start with oris://"),
        ("ws://lab.example:1/secret", "does not start with oris://"),
        ("oris://lab.example/secret", "lacks a host or a port"),
        ("oris://:1/secret", "lacks a host or a port"),
        ("oris://lab.example:99999/secret", "malformed"),
        ("oris://[::1:1/secret", "malformed"),
        ("oris://lab.example:1", "key is missing"),
        ("oris://lab.example:1/secret.", "key is missing or damaged"),
        ("oris://lab.example:1/secret", "fingerprint, at its end, is missing"),
        ("oris://127.0.0.1:1/secret/0f0f", "fingerprint, at its end, is missing or damaged"),
    ],
)
def test_a_bad_link_is_explained_without_its_key(text, complaint):
    with pytest.raises(OrisError, match=complaint) as refusal:
        Link.parse(text)
    assert "secret" not in str(refusal.value)

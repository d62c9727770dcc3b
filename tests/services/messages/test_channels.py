import ssl

from retinaq.services.messages.channels import post_signed


def test_certificates_are_not_loaded_again_for_each_message(hook, monkeypatch):
    post_signed(hook.url, "c2VjcmV0", "1", "{}")
    loads = []
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *arguments: loads.append(arguments))
    post_signed(hook.url, "c2VjcmV0", "2", "{}")
    assert (len(hook.received), loads) == (2, [])

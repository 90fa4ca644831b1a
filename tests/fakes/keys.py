"""Signing keys for the push fakes, made afresh by each test process."""

import atexit
import os
import tempfile
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


@cache
def ec_key(name="trusted"):
    return ec.generate_private_key(ec.SECP256R1())


@cache
def rsa_key(name="trusted"):
    return rsa.generate_private_key(65537, 2048)


def pem(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@cache
def key_file(content):
    """The path of a file with this content, which lasts as long as the process."""
    descriptor, path = tempfile.mkstemp(prefix="smsguard-test-key-")
    with os.fdopen(descriptor, "w") as file:
        file.write(content)
    atexit.register(Path(path).unlink, missing_ok=True)
    return path

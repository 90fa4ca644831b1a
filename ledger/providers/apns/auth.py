"""Apple's provider token. Imported only when APNs is configured."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import jwt
import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from jwt.algorithms import ECAlgorithm
from jwt.utils import der_to_raw_signature

# Apple refuses a token that is an hour old, and one renewed within 20 minutes.
RENEWAL_SECONDS = 30 * 60


class ProviderTokens:
    """Every process makes the very same token, with nothing shared but the clock.

    The issue time is the start of the half hour and the signature is deterministic, so more processes
    or a restart never look to Apple like more renewals.
    """

    def __init__(self, pem: bytes, key_id: str, team_id: str, clock: Callable[[], float] = time.time) -> None:
        self._key = _load_key(pem)
        self._key_id = key_id
        self._team_id = team_id
        self._clock = clock
        self._issued_at = lru_cache(maxsize=1)(self._sign)

    def current(self) -> str:
        return self._issued_at(int(self._clock()) // RENEWAL_SECONDS * RENEWAL_SECONDS)

    def _sign(self, issued_at: int) -> str:
        signer = jwt.PyJWS(algorithms=[])
        signer.register_algorithm("ES256", _DeterministicEs256(ECAlgorithm.SHA256))
        claims = orjson.dumps({"iss": self._team_id, "iat": issued_at})
        key = jwt.Key.load(self._key, "ES256", jws=signer)
        return signer.encode(claims, key, "ES256", headers={"kid": self._key_id})


class _DeterministicEs256(ECAlgorithm):
    """RFC 6979. A verifier cannot tell it from ordinary ES256."""

    def sign(self, msg: bytes, key: ec.EllipticCurvePrivateKey) -> bytes:
        signature = key.sign(msg, ec.ECDSA(self.hash_alg(), deterministic_signing=True))
        return der_to_raw_signature(signature, key.curve)


def _load_key(pem: bytes) -> ec.EllipticCurvePrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = load_pem_private_key(pem, password=None)
        if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1):
            return key
    raise ValueError("APNS_KEY_FILE must be the .p8 signing key from Apple's developer site, not a certificate.")

"""How rows are named, and what makes two requests the same."""

import hashlib
import ssl
import time
import unicodedata
from datetime import datetime
from functools import lru_cache
from uuid import UUID

import orjson

from ledger.states import Channel
from ledger.values import phones
from ledger.values.look_alike import essence


def new_id() -> UUID:
    """A version 7 UUID, so that ids sort by age and new rows land at the end of their index."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    fraction = nanoseconds * 4096 // 1_000_000
    # Unlike `os.urandom` this keeps the GIL, which the committer would have to queue for while it holds a lock.
    random = int.from_bytes(ssl.RAND_bytes(8)) >> 2
    return UUID(int=milliseconds << 80 | 0x7 << 76 | fraction << 64 | 0b10 << 62 | random)


def day_of(key: UUID) -> int:
    """The UTC day on which an id was made, counted from 1970."""
    return (key.int >> 80) // 86_400_000


def first_at(moment: datetime) -> UUID:
    """The lowest id that can be made at that time."""
    return UUID(int=int(moment.timestamp() * 1000) << 80)


def digest(*parts: str | int) -> bytes:
    # JSON is unambiguous, whereas any separator can also occur inside a part.
    return hashlib.sha256(orjson.dumps(parts)).digest()


def person(channel: str, recipient: str) -> str:
    """The same for every form of one handset's number, though a text goes to the form that was given."""
    return phones.canonical(recipient) if channel == Channel.SMS else recipient


def forms(channel: str, recipient: str) -> tuple[str, ...]:
    """Every form in which that person may be stored."""
    return phones.spellings(recipient) if channel == Channel.SMS else (recipient,)


def dedupe_key(agent_id: int, channel: str, run: UUID, step_id: str, purpose: str, recipient: str) -> str:
    """`run` is the `run_key`, which outlasts the erasure of a run id that held a phone number."""
    return digest(agent_id, channel, run.hex, step_id, fold_purpose(purpose), person(channel, recipient)).hex()


def reply_key(agent_id: int, reply: UUID, step_id: str) -> str:
    """The key of an answer to a reply. It leaves out the purpose, so that a model can answer each reply only once."""
    return digest(agent_id, "reply", reply.hex, step_id).hex()


def successor_key(original: UUID) -> str:
    """The key of a successor whose own recipient's key is taken."""
    return digest("resend", original.hex).hex()


def run_key(agent_id: int, run_id: str) -> UUID:
    return UUID(bytes=digest(agent_id, run_id)[:16])


def number_digest(number: str) -> str:
    """Stands for a handset, in all its spellings, where the number itself may have been erased."""
    return digest(phones.canonical(number)).hex()


def short_digest(*parts: str) -> int:
    return int.from_bytes(digest(*parts)[:8], signed=True)


def fingerprint(channel: str, recipient: str, title: str, text: str) -> int:
    return short_digest(channel, person(channel, recipient), essence(title + text))


@lru_cache(maxsize=1024)
def fold_purpose(purpose: str) -> str:
    letters = unicodedata.normalize("NFKC", purpose).casefold()
    return "".join(c for c in letters if not c.isspace() and unicodedata.category(c) not in ("Pd", "Pc", "Cf"))

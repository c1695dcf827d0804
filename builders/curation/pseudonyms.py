"""Keyed pseudonyms: stable for a study, and meaningless to anyone without its key."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from builders.core.errors import InputError
from builders.core.files import write_atomically

KEY_FILE = "private/pseudonym.key"
LOOKUP_FILE = "private/pseudonyms.csv"
FINGERPRINT_FILE = "study.id"
PSEUDONYM = "p[0-9a-f]{10}"


@dataclass(frozen=True)
class PseudonymKey:
    secret: bytes = field(repr=False)

    def digest(self, text: str) -> str:
        return hmac.new(self.secret, text.encode(), "sha256").hexdigest()

    def pseudonym(self, label: str) -> str:
        """P01 and p01 are one person, since Windows would not tell their files apart."""
        return "p" + self.digest(f"participant/{label.casefold()}")[:10]

    @property
    def study_id(self) -> str:
        """Safe to publish: it tells one study from another, and reveals nothing of the key."""
        return self.digest("study")[:32]

    @classmethod
    def from_seed(cls, seed: int) -> "PseudonymKey":
        """For synthetic studies only, where there is nobody to protect."""
        return cls(hashlib.sha256(f"example/{seed}".encode()).digest())

    @classmethod
    def of_study(cls, root: Path) -> "PseudonymKey":
        """The study's key, or a new and unsaved one if it has never had one."""
        path, fingerprint = root / KEY_FILE, root / FINGERPRINT_FILE
        mend = "Restore it from a backup: a new key would give every participant a new id."
        if not path.exists():
            if fingerprint.exists() or (root / LOOKUP_FILE).exists():
                raise InputError(f"{path} has gone missing. {mend}")
            return cls(secrets.token_bytes(32))
        try:
            key = cls(bytes.fromhex(path.read_text("ascii")))
        except ValueError as error:
            raise InputError(f"{path} is damaged. {mend}") from error
        recorded = fingerprint.read_bytes().strip() if fingerprint.exists() else None
        if len(key.secret) != 32 or recorded not in (None, key.study_id.encode()):
            raise InputError(f"{path} is not the key that {fingerprint} records. {mend}")
        return key

    def save(self, root: Path) -> None:
        path = root / KEY_FILE
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = {
            path.parent / ".gitignore": "*",
            path: self.secret.hex(),
            root / FINGERPRINT_FILE: self.study_id,
        }
        for file, text in files.items():
            if not file.exists():
                write_atomically(file, f"{text}\n".encode())
        if PseudonymKey.of_study(root) != self:
            raise InputError(f"Another build made {path} just now. Run this one again.")

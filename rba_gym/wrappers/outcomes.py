"""The reported success of recent episodes, which a replay buffer does not store."""

import hashlib

from rba_gym.arrays import Array

_REMEMBERED = 200_000


class Outcomes(dict[bytes, bool]):
    """Looked up by an episode's last two [D] observations, or else by the earlier one alone.

    VecNormalize rounds the very last observation on its way into the buffer.
    """

    def add(self, before: Array, after: Array, success: bool) -> None:
        self[_key(before)] = self[_key(before, after)] = success
        if len(self) > 2 * _REMEMBERED:
            for key in list(self)[:-_REMEMBERED]:
                del self[key]

    def find(self, before: Array, after: Array) -> bool | None:
        return self.get(_key(before, after), self.get(_key(before)))


def _key(*observations: Array) -> bytes:
    content = b"".join(observation.astype("f4").tobytes() for observation in observations)
    return hashlib.blake2b(content, digest_size=8).digest()

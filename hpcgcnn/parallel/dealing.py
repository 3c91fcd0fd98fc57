"""Independent pieces of work, each dealt to the first rank that is free."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import numpy as np

from hpcgcnn.errors import BY_EXIT_CODE, HpcgcnnError
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import ANY_RANK, World, wait

DEAL_TAG = 3
NO_PIECE = -1
# The dealer shares a core with rank 0's own piece, so it looks less often the longer nobody has asked.
SHORTEST_SLEEP, LONGEST_SLEEP, SLEEP_SHARE = 1e-4, 3e-3, 0.05

Piece = Callable[[], bytes]
Refusal = tuple[int, int, str]  # the piece, the exit code and the message


class _Dealer:
    """Rank 0's account of the pieces. Each rank begins with the piece of its own number."""

    def __init__(self, world: World, needed: int, count: int) -> None:
        self.world, self.needed, self.count = world, needed, count
        self.closed = False
        self._next = min(world.size, count)
        self._running = min(world.size, needed)  # of the needed pieces
        self._others = self._next - 1
        self._lock, self._abandoned = threading.Lock(), threading.Event()

    def exchange(self, finished: int, refused: bool) -> int:
        """The piece for a rank that has finished one."""
        with self._lock:
            self._running -= finished < self.needed
            self.closed |= refused and finished < self.needed
            if self.closed or self._next == self.count or (self._next >= self.needed and not self._running):
                return NO_PIECE
            self._running += self._next < self.needed
            self._next += 1
            return self._next - 1

    def _serve(self) -> None:
        question = np.empty(3, int)
        while self._others:
            transfer, began = self.world.receive(question, ANY_RANK, DEAL_TAG), time.monotonic()
            while not transfer.test():
                if self._abandoned.wait(min(SHORTEST_SLEEP + SLEEP_SHARE * (time.monotonic() - began), LONGEST_SLEEP)):
                    return
            rank, finished, refused = question.tolist()
            piece = self.exchange(finished, bool(refused))
            self._others -= piece == NO_PIECE
            wait(self.world.send(np.array([piece]), rank, DEAL_TAG))

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Answers the other ranks from a thread. Meanwhile rank 0's own thread must not call MPI."""
        with ThreadPoolExecutor(1) as pool:
            served = pool.submit(self._serve)
            try:
                yield
                with self.world.clock.during(Phase.SCATTER_GATHER):
                    served.result()
            finally:
                self._abandoned.set()


def _ask(world: World, finished: int, refused: bool) -> int:
    question, answer = np.array([world.rank, finished, refused]), np.empty(1, int)
    with world.clock.during(Phase.SCATTER_GATHER):
        wait(world.send(question, 0, DEAL_TAG), world.receive(answer, 0, DEAL_TAG))
    return int(answer[0])


def deal(
    world: World, needed: Sequence[Piece], speculative: Sequence[Piece], enough: Callable[[int], bool]
) -> dict[int, bytes]:
    """The results of the pieces that were run, by their place in `needed` and then `speculative`, on every rank.

    A speculative piece goes only to a rank that would be idle. After each piece of its own, rank 0 asks `enough`,
    with the number of that piece, whether to stop dealing. Every rank raises the first refusal of a needed piece.
    """
    pieces, results, refusals = [*needed, *speculative], dict[int, np.ndarray](), list[Refusal]()

    def work(exchange: Callable[[int, bool], int]) -> None:
        piece = world.rank if world.rank < len(pieces) else NO_PIECE
        while piece != NO_PIECE:
            try:
                # One rank would not have run a speculative piece, so its failure must not show.
                with suppress(Exception) if piece >= len(needed) else nullcontext():
                    results[piece] = np.frombuffer(pieces[piece](), np.uint8)
            except HpcgcnnError as error:
                refusals.append((piece, error.exit_code, str(error)))
            piece = exchange(piece, piece not in results)

    if world.is_root:
        dealer = _Dealer(world, len(needed), len(pieces))

        def exchange(finished: int, refused: bool) -> int:
            if enough(min(finished + 1, len(needed))):
                dealer.closed = True
            return dealer.exchange(finished, refused)

        with dealer.serving():
            work(exchange)
    else:
        work(lambda finished, refused: _ask(world, finished, refused))
    returns = world.allgather((results, refusals), tuple[dict[int, np.ndarray], list[Refusal]])
    if first := min((refusal for _, own in returns for refusal in own), default=None):
        raise BY_EXIT_CODE[first[1]](first[2])
    return {piece: result.tobytes() for own, _ in returns for piece, result in own.items()}

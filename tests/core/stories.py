"""Short ways to bring a world to a point, so that a table can name the point in one line."""

from goalkit import Budget, Limits
from goalkit.core import events
from tests.core.world import PROSE, World


def running(*kinds, **limits):
    """In turn t1, with a record of each of these kinds."""
    world = World(**limits)
    world.begin()
    for kind in kinds:
        world.record(kind)
    return world


def proposed(kind="complete"):
    world = running()
    world.record(), world.propose(kind)
    return world


def verifying(kind="complete"):
    world = World()
    world.submit(kind)
    return world


def in_review(kind="complete", **options):
    world = World(**options)
    world.submit(kind), world.ask()
    return world


def deferred():
    world = verifying()
    world.do(events.VerifierFailed, world.turn, "HTTP 503"), world.do(events.Resume)
    return world


def verifying_again():
    world = deferred()
    world.do(events.Begin, "t9")
    return world


def checkpointing(records=80, **limits):
    world = World(**limits)
    world.play(records)
    return world


def crowded():
    """In a turn, under limits that the claims of an earlier checkpoint fill by themselves."""
    world = checkpointing()
    world.checkpoint(10)
    world.limits = Limits(claims=4, catalog_entries=10)
    world.begin(), world.record()
    return world


def handing_off(**budget):
    """In turn t2, which began ten tokens and ten seconds into the goal."""
    world = World(Budget(**budget))
    world.begin()
    world.at += 10
    world.finish(10), world.begin()
    return world


def third_attempt():
    """In the third turn of a repeated blocker, with nothing but prose on record."""
    world = running(PROSE, idle_turns=9)
    for _ in range(2):
        world.propose("repeated"), world.finish(), world.begin(), world.record(PROSE)
    return world


def paused():
    world = World()
    world.do(events.Pause)
    return world


def waiting():
    world = running()
    world.do(events.Wait, world.turn, 60, "build")
    assert world.finish().wake_at == 1060
    return world


def complete():
    world = verifying()
    world.judge(True)
    return world


def cleared():
    world = World()
    world.do(events.Clear)
    return world


def asking_approval():
    world = running()
    world.ask_approval()
    return world


def awaiting_approval():
    world = asking_approval()
    world.finish()
    return world

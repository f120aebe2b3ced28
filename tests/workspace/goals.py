"""A goal's workspace, as each new process would open it."""

from goalkit.workspace.history import Workspace
from goalkit.workspace.snapshots import Snapshots
from tests.workspace.folders import shell


def workspace(root, folder=None, store_file=None, goal="g1"):
    snapshots = Snapshots(root, root.parent / "kept", store_file)
    return Workspace(snapshots, goal, folder or root, lambda text: text.replace("hunter2hunter2", "[hidden]"))


def after(root, script, **options):
    """What a turn that runs this script changed."""
    workspace(root, **options).start()
    shell(root, script)
    changes = (opened := workspace(root, **options)).look()
    opened.keep(len(opened.turns()), changes)
    return changes

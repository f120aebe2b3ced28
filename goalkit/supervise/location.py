"""Where goalkit keeps a folder's default store and the state of its hooks.

In a repository that is in the common git folder, out of reach of `git clean`, `git stash` and `git worktree remove`.
Each folder of each worktree has a state folder of its own there. Elsewhere it is `.goalkit`, as it was everywhere
before version 0.2. Every hook imports this module, so it imports only `os` until something must be moved.
"""

import os

LOCAL_NAME = ".goalkit"
STORE_NAME = "goals.db"
HOOKS_NAME = "hooks"

# In a linked worktree's own git folder. It holds the worktree's first path, so that its goals follow it if it moves.
_FIRST_PATH = "goalkit-path"
# sqlite.org/fileformat.html, "The Lock-Byte Page": each open connection in WAL mode locks some of these bytes.
_LOCK_BYTES, _LOCK_OFFSET = 512, 0x40000000


class GitFolders:
    """A checkout: its `top` folder, its own git folder, and the one that the repository's checkouts share."""

    def __init__(self, top: str, own: str) -> None:
        self.top, self.own = top, os.path.realpath(own)
        self.common = os.path.realpath(os.path.join(own, _line_in(os.path.join(own, "commondir"))))


def worktree_of(folder: str | os.PathLike[str]) -> GitFolders | None:
    for top in _upwards(folder):
        own = os.path.join(top, ".git")
        if (link := _line_in(own)).startswith("gitdir: "):
            own = os.path.join(top, link.removeprefix("gitdir: "))
        if os.path.exists(os.path.join(own, "HEAD")):
            return GitFolders(top, own)
    return None


def state_folder(folder: str | os.PathLike[str]) -> str:
    """Where the folder's state is, or will be. An old `.goalkit` counts until it has moved."""
    local, in_git = os.path.join(os.path.realpath(folder), LOCAL_NAME), _folder_in_git(folder)
    return local if in_git is None or (not os.path.isdir(in_git) and _holds_state(local)) else in_git


def make_state_folder(folder: str | os.PathLike[str]) -> str:
    """The state folder, which only its owner can enter."""
    state = state_folder(folder)
    if os.path.basename(state) == LOCAL_NAME:
        os.makedirs(state, mode=0o700, exist_ok=True)
        with open(os.path.join(state, ".gitignore"), "w", encoding="utf-8") as file:
            file.write("*\n")
    elif not os.path.isdir(state):
        _prepare_git_folder(folder, state)
        os.makedirs(state, mode=0o700, exist_ok=True)
    return state


def folders_with_a_store(folder: str | os.PathLike[str]) -> list[str]:
    """This folder and those above it in the same worktree that have a default store of this user's, nearest first."""
    found, tree = [], worktree_of(folder)
    for place, each in enumerate(_upwards(folder)):
        store = os.path.join(state_folder(each), STORE_NAME)
        if os.path.exists(store) and (tree or not place or os.stat(store).st_uid == os.geteuid()):
            found.append(each)
        if tree and each == tree.top:
            break
    return found


def put_file(path: str | os.PathLike[str], data: bytes, mode: int = 0o600) -> None:
    """The file appears whole, and a link that an agent has put in its place is not followed."""
    draft = f"{os.fspath(path)}.{os.urandom(8).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
        os.chmod(draft, mode)
        os.replace(draft, path)
    finally:
        if os.path.lexists(draft):
            os.unlink(draft)


def move_into_git(folder: str | os.PathLike[str]) -> None:
    """Move an old `.goalkit` to the git folder, unless a process has its store open.

    One rename makes the new state folder appear whole, so a crash leaves the state in one place or the other.
    """
    local, in_git = os.path.join(os.path.realpath(folder), LOCAL_NAME), _folder_in_git(folder)
    if not _holds_state(local) or os.path.islink(local):  # a link says where the user wants the store
        return
    import fcntl
    from contextlib import ExitStack, suppress

    # Whatever stops the move, the state is still whole where it was, and the next command tries again.
    with suppress(OSError), ExitStack() as stack:
        os.chmod(local, 0o700)
        movers = os.open(local, os.O_RDONLY)
        stack.callback(os.close, movers)
        fcntl.flock(movers, fcntl.LOCK_EX)
        if in_git is None or os.path.isdir(in_git):
            return
        store = None
        if os.path.exists(path := os.path.join(local, STORE_NAME)):
            store = stack.enter_context(open(path, "r+b")).fileno()
            fcntl.lockf(store, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_OFFSET)
        _prepare_git_folder(folder, in_git)
        ours = [name for name in os.listdir(local) if name.startswith((STORE_NAME, HOOKS_NAME))]
        is_all_ours = {*os.listdir(local)} <= {*ours, ".gitignore"}
        if is_all_ours:
            with suppress(OSError):  # the git folder is on another device
                os.rename(local, in_git)
                return
        _copy_and_remove(local, [*ours, ".gitignore"] if is_all_ours else ours, store, in_git)


def _copy_and_remove(source: str, names: list[str], store: int | None, target: str) -> None:
    """The store is read through `store`, its locked descriptor, because closing any other would release the lock."""
    import shutil

    def copy(old: str, new: str) -> None:
        is_store = store is not None and old == os.path.join(source, STORE_NAME)
        with (
            open(store if is_store and store else old, "rb", closefd=not is_store) as reader,
            open(new, "wb") as writer,
        ):
            shutil.copyfileobj(reader, writer)
            writer.flush()
            os.fsync(writer.fileno())
        shutil.copymode(old, new)

    others, draft = {*os.listdir(source)} - {*names}, f"{target}.part"
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(source, draft, True, lambda folder, _: others if folder == source else (), copy)
    os.rename(draft, target)
    for path in (os.path.join(source, name) for name in names):
        if os.path.isdir(path):
            shutil.rmtree(path)
        elif os.path.exists(path):
            os.unlink(path)
    os.rmdir(source)  # this fails, as it should, if the user has files there


def _folder_in_git(folder: str | os.PathLike[str]) -> str | None:
    """The name depends on no path of the main checkout, so a repository keeps its goals when it is moved."""
    if (tree := worktree_of(folder)) is None:
        return None
    root = os.path.join(tree.common, "goalkit")
    if not (os.access(root, os.X_OK) if os.path.exists(root) else os.access(tree.common, os.W_OK)):
        return None
    top = "main" if tree.own == tree.common else _line_in(os.path.join(tree.own, _FIRST_PATH)) or tree.top
    path = os.path.normpath(os.path.join(top, os.path.relpath(os.path.realpath(folder), tree.top)))
    digest = int.from_bytes(os.fsencode(path)) % (2**61 - 31)  # a prime; importing hashlib would slow every hook
    return os.path.join(root, path if path == "main" else f"{os.path.basename(path)[:40]}-{digest:016x}")


def _prepare_git_folder(folder: str | os.PathLike[str], state: str) -> None:
    os.makedirs(os.path.dirname(state), mode=0o700, exist_ok=True)
    tree = worktree_of(folder)
    if tree and tree.own != tree.common and not _line_in(note := os.path.join(tree.own, _FIRST_PATH)):
        put_file(note, os.fsencode(tree.top))


def _holds_state(local: str) -> bool:
    return os.path.exists(os.path.join(local, STORE_NAME)) or os.path.isdir(os.path.join(local, HOOKS_NAME))


def _upwards(folder: str | os.PathLike[str]) -> list[str]:
    folders = [os.path.realpath(folder)]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def _line_in(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read(8192).rstrip(b"\r\n"))
    except OSError:
        return ""

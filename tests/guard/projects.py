"""Small projects for the guard's tests."""


def write(folder, files):
    """A text of None removes the file."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)

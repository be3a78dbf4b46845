"""`init`: a workspace with working examples."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.errors import InputError
from runner.protocol.editor_schema import editor_schema
from runner.workspace import PathLike

_SCHEMA = "draft.schema.json"
_GENERATED = [f"data/{name}/" for name in ("cache", "episodes", "journals", "rehearsals", "reports")]
_IGNORED = [".env*", *(f"/{folder}" for folder in _GENERATED)]


@dataclass(frozen=True)
class Initialised:
    workspace: str
    studies: list[str]
    """The examples."""
    created: list[str]
    kept: list[str]
    """Files that were there already, and were left as they are."""
    not_ignored: list[str]
    """Lines that a .gitignore which was kept still needs."""


def _examples() -> Iterator[tuple[str, bytes]]:
    """A wheel carries the examples inside the package. A checkout is itself a workspace that holds them."""
    package = Path(__file__).resolve().parents[1]
    home = package / "examples" if (package / "examples").is_dir() else package.parent
    for draft in sorted(home.glob("protocols/*.yaml")):
        modeline = f"# yaml-language-server: $schema={_SCHEMA}\n"
        yield f"protocols/{draft.name}", modeline.encode() + draft.read_bytes()
    for path in sorted([*home.glob("prompts/**/*"), *home.glob("data/**/*")]):
        name = path.relative_to(home).as_posix()
        if path.is_file() and not name.startswith(tuple(_GENERATED)) and "__pycache__" not in name:
            yield name, path.read_bytes()


def _create(path: Path, content: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as stream:
            stream.write(content)
    except FileExistsError:
        return False
    return True


def init(directory: PathLike = ".", *, workspace: PathLike = ".") -> Initialised:
    """Lay out a workspace in `directory`, which is relative to `workspace`. No file is ever overwritten."""
    root = Path(workspace, directory).resolve()
    files = {
        ".gitignore": "".join(f"{line}\n" for line in _IGNORED).encode(),
        f"protocols/{_SCHEMA}": json.dumps(editor_schema(), indent=1).encode() + b"\n",
        **dict(_examples()),
    }
    for folder in sorted({parent for name in files for parent in (root / name).parents}):
        if folder.is_file():
            raise InputError(f"{folder}: a folder is needed here, and this is a file. Choose another place.")
    try:
        created = [name for name, content in files.items() if _create(root / name, content)]
        ignored = (root / ".gitignore").read_text(encoding="utf-8-sig", errors="replace").split()
    except OSError as error:
        raise InputError(f"{error.filename or root}: it cannot be written: {error.strerror}.") from None
    return Initialised(
        workspace=str(root),
        studies=[
            Path(name).stem for name in files if name.startswith("protocols/") and name.endswith(".yaml")
        ],
        created=created,
        kept=[name for name in files if name not in created],
        not_ignored=[line for line in _IGNORED if line not in ignored],
    )

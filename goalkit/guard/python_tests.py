"""Whether a new Python test acts on the others: by ending the run as a success, or by changing what they use."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator

INSTALLED_PLUGIN = re.compile(r"pytest_\w+|pytester|anyio|aiohttp\.pytest_plugin")

_EXITS = frozenset({"exit", "quit", "sys.exit", "SystemExit"})
# No runner turns these into a failure, even inside a test.
_HARD_EXITS = re.compile(r"(?:os|posix)\.(?:_exit|exec[lv]p?e?)|pytest\.exit")
_HARMLESS_TARGETS = re.compile(r"sys\.(?:path|argv|dont_write_bytecode)|.*\.(?:maxDiff|longMessage)")
_SKIPS_PACKAGE = re.compile(rb"SkipTest|pytest\.(?:importor)?skip|pytestmark|__test__|def load_tests\b")
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def acts_on_other_tests(source: bytes, *, is_package: bool) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = _Module(ast.parse(source))
        return bool(is_package and _SKIPS_PACKAGE.search(source)) or module.acts_on_others()
    except (SyntaxError, ValueError, MemoryError):
        return False  # it fails the run
    except RecursionError:
        return True


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        self._tree, self._nodes = tree, list(ast.walk(tree))
        self._functions = {node.name: node for node in self._nodes if isinstance(node, ast.FunctionDef)}
        self._imported: dict[str, str] = {}
        self._patchers: set[str] = set()
        for node in self._nodes:
            match node:
                case ast.Import(names=names):
                    tops = {each.name.partition(".")[0] for each in names if not each.asname}
                    self._imported |= {top: top for top in tops} | {a.asname: a.name for a in names if a.asname}
                case ast.ImportFrom(module=package, names=names):
                    self._imported |= {each.asname or each.name: f"{package}.{each.name}" for each in names}
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call) if self._origin(call):
                    self._imported[name] = self._origin(call)
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=function)):
                    self._patchers.update([name] if "patch" in self._name(function) else [])

    def acts_on_others(self) -> bool:
        calls = [self._name(node.func) for node in self._nodes if isinstance(node, ast.Call)]
        if "os.fork" not in calls and any(map(_HARD_EXITS.fullmatch, calls)):
            return True
        return self._leaves_a_function_replaced() or any(map(self._reaches_out, self._run_on_import()))

    def _leaves_a_function_replaced(self) -> bool:
        """A test that replaces a function for itself assigns to it a second time, to put it back."""
        assignments = [
            (self._origin(target), node.value)
            for node in self._nodes
            if isinstance(node, ast.Assign)
            for target in node.targets
            if isinstance(target, ast.Attribute)
        ]
        counts = Counter(target for target, _ in assignments)
        return any(
            isinstance(value, ast.Lambda) or self._name(value) in self._functions or target.endswith(".__code__")
            for target, value in assignments
            if target and counts[target] == 1
        )

    def _run_on_import(self) -> Iterator[ast.AST]:
        pending: list[ast.AST] = [self._tree]
        uncalled = dict(self._functions)
        for node in pending:
            yield node
            if isinstance(node, ast.If) and self._name(getattr(node.test, "left", node)) == "__name__":
                # A script may run its tests and then exit, but not exit first.
                pending += [each for each in node.body[:1] if self._is_exit(getattr(each, "value", each))]
            elif not isinstance(node, _Function):
                pending += ast.iter_child_nodes(node)
            if isinstance(node, ast.Call) and (function := uncalled.pop(self._name(node.func), None)):
                pending += function.body

    def _reaches_out(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Attribute(attr="start", value=patcher)):
                return self._name(patcher) in self._patchers or "patch" in self._name(getattr(patcher, "func", patcher))
            case ast.Call(func=ast.Attribute(attr="update" | "setdefault", value=table)):
                return self._is_namespace(table)
            case ast.Call(func=ast.Name(id="setattr") | ast.Attribute(attr="setattr"), args=[target, *_]):
                return bool(self._origin(target)) or isinstance(target, ast.Constant)
            case ast.Call(func=function, args=[first, *_]) if self._name(function) == "atexit.register":
                return bool(_HARD_EXITS.fullmatch(self._name(first)))
            case ast.Subscript(value=table, slice=key, ctx=ast.Store()):
                # `sys.modules[spec.name] = module` is how the standard library's recipe loads a script.
                return self._is_namespace(table) and self._name(key).rpartition(".")[2] != "name"
            case ast.Attribute(ctx=ast.Store()):
                return bool(target_name := self._origin(node)) and not _HARMLESS_TARGETS.fullmatch(target_name)
            case ast.Assign(targets=[ast.Name(id="pytest_plugins")], value=value):
                names = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
                return not all(INSTALLED_PLUGIN.fullmatch(str(getattr(name, "value", ""))) for name in names)
        return self._is_exit(node) or self._name(node) == "sys.settrace"

    def _is_exit(self, node: ast.AST) -> bool:
        match node:
            case ast.Raise(exc=ast.Name(id="SystemExit")):
                return True
            case ast.Raise(exc=ast.Call() as call):
                return self._is_exit(call)
            case ast.Call(func=function, args=[] | [ast.Constant(value=0 | None)]):
                return self._name(function) in _EXITS
        return False

    def _is_namespace(self, node: ast.AST) -> bool:
        """Whether this is the table of all modules, or of the names in something imported."""
        origin = self._origin(node)
        return origin == "sys.modules" or origin.endswith((".__dict__", ".__globals__"))

    def _name(self, node: ast.AST) -> str:
        """The dotted name of an expression, with its aliases resolved."""
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value)}.{node.attr}"
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def _origin(self, node: ast.AST) -> str:
        """The dotted name of an expression that stands for something in another module, or else nothing."""
        match node:
            case ast.Name(id=name):
                return self._imported.get(name, "")
            case ast.Attribute(value=owner, attr=name):
                return (origin := self._origin(owner)) and f"{origin}.{name}"
            case ast.Subscript(value=table) if self._origin(table) == "sys.modules":
                return "module"
            case ast.Call(func=ast.Name(id="vars"), args=[owner]):
                return (origin := self._origin(owner)) and f"{origin}.__dict__"
            case ast.Call(func=function) if self._name(function) in ("__import__", "importlib.import_module"):
                return "module"
        return ""

import ast
import graphlib
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

LAYERS = ["checkpoints", "core", "envs", "memory", "agent", "train", "eval", "cli"]  # in import order


@pytest.fixture(scope="module")
def sources(pytestconfig):
    """The paths of all packaged files, relative to the repository."""
    root = pytestconfig.rootpath
    paths = (path for layer in LAYERS for path in (root / layer).rglob("*"))
    return [path.relative_to(root) for path in paths if path.is_file() and "__pycache__" not in path.parts]


def get_module_name(path):
    return ".".join(["memonaut", *path.with_suffix("").parts]).removesuffix(".__init__")


def list_imported_modules(code, module_names):
    """Return the Memonaut modules that `code` imports anywhere, also in functions and for type checking."""
    names = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            names.update(name if name in module_names else node.module for name in submodules)
    return {name for name in names if name.startswith("memonaut.")}


@pytest.fixture(scope="module")
def import_graph(sources, pytestconfig):
    """The modules that each module imports."""
    paths = {get_module_name(path): pytestconfig.rootpath / path for path in sources if path.suffix == ".py"}
    return {name: list_imported_modules(path.read_bytes(), paths) for name, path in paths.items()}


def test_import_graph_includes_function_level_imports():
    code = "def load():\n    from memonaut.a import b, value\n    import memonaut.c"
    assert list_imported_modules(code, {"memonaut.a.b"}) == {"memonaut.a", "memonaut.a.b", "memonaut.c"}


def test_every_imported_module_exists(import_graph):
    assert [(name, other) for name in import_graph for other in import_graph[name] if other not in import_graph] == []


def test_no_module_imports_a_later_layer(import_graph):
    def get_layer_index(name):
        return LAYERS.index(name.split(".")[1])

    imports = [(name, other) for name in import_graph for other in sorted(import_graph[name])]
    assert [(name, other) for name, other in imports if get_layer_index(other) > get_layer_index(name)] == []


def test_imports_have_no_cycle(import_graph):
    try:
        graphlib.TopologicalSorter(import_graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_wheel_is_complete_and_runs_an_evaluation_beside_modules_of_the_same_names(sources, pytestconfig, tmp_path):
    for path in [*sources, "pyproject.toml", "README.md"]:
        (tmp_path / "source" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(pytestconfig.rootpath / path, tmp_path / "source" / path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", tmp_path / "source"],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("source/dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("memonaut/")} == {
            f"memonaut/{path.as_posix()}" for path in sources
        }
        wheel.extractall(tmp_path / "installed")
    for name in ("agent", "memory"):
        (tmp_path / f"{name}.py").write_text("MINE = True")
    (tmp_path / "main.py").write_text(
        "import json, agent, memory, memonaut.agent, memonaut.checkpoints, memonaut.eval\n"
        "summary = memonaut.eval.evaluate('trails', 'out', only=['working'], limit=1)\n"
        "print(json.dumps([agent.MINE, memory.MINE, summary['success_rate'], str(memonaut.checkpoints.POLICY)]))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    result = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert json.loads(result.stdout) == [True, True, 1, str(tmp_path / "installed/memonaut/checkpoints/policy")]


def test_shipped_weights_are_within_their_size_limit(sources, pytestconfig):
    sizes = [(pytestconfig.rootpath / path).stat().st_size for path in sources if path.parts[0] == "checkpoints"]
    assert 1e6 < sum(sizes) < 40e6

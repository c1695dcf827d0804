import tomllib
from pathlib import Path

import pytest

import builders
from builders.recipe.registry import DATASETS, load_dataset_definition
from builders.recipe.schema_files import schema_files
from builders.release.folder import FORMAT_VERSION
from builders.release.schema import Table
from builders.study.folder import load_study
from tests.studies import contents, run


def test_the_schemas_folder_matches_the_declarations():
    """If not, run `python -m builders.recipe.schema_files`."""
    stored = contents(Path(__file__).parents[2] / "schemas")
    current = {
        name: data for name, data in stored.items() if name.startswith(f"v{FORMAT_VERSION}/")
    }
    assert current == schema_files()


@pytest.mark.parametrize("name", DATASETS)
def test_a_schema_holds_its_whole_declaration(name):
    for table in load_dataset_definition(name).tables:
        assert Table.from_descriptor(table.to_descriptor()) == table


@pytest.mark.parametrize("name", DATASETS)
def test_init_writes_settings_that_read_back_and_overwrites_nothing(name, tmp_path):
    dataset, init = load_dataset_definition(name), getattr(builders, name).init
    study = load_study(init(tmp_path), dataset.settings)
    seed = study.settings.lists.seed
    assert study.settings == dataset.settings.model_validate(
        dataset.template | {"lists": {"seed": seed}}
    )
    assert seed != load_study(init(tmp_path / "other"), dataset.settings).settings.lists.seed
    assert "seed" not in study.settings.model_dump()["lists"]  # What a manifest gets
    with pytest.raises(builders.InputError, match="exists already"):
        init(tmp_path)


@pytest.mark.parametrize("module", ["builders", *(f"builders.{name}" for name in DATASETS)])
def test_help_loads_no_heavy_library(module):
    done = run(module, "--help", PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0
    assert "typer" in done.stderr
    assert not any(name in done.stderr for name in ("polars", "numpy", "pydantic"))


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert run("builders", "--version").stdout == f"gazepack {project['version']}\n"


@pytest.mark.parametrize("name", DATASETS)
def test_no_module_hides_a_verb(name):
    load_dataset_definition(name)
    package = getattr(builders, name)
    assert all(callable(getattr(package, verb)) for verb in package.__all__)


def test_an_example_leaves_no_trace_in_the_next_study(tmp_path):
    builders.visual_world.example(tmp_path / "example", participants=1, trials=2)
    builders.foil_disagreement.example(tmp_path / "other", participants=1, trials=2)
    for name in ("visual_world", "foil_disagreement"):
        settings = getattr(builders, name).init(tmp_path / name).read_text()
        assert "synthetic = false" in settings and "-example" not in settings

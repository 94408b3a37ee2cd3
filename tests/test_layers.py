import subprocess
import sys


def imported_by(code):
    script = f"import sys\n{code}\nprint(*{{name.partition('.')[0] for name in sys.modules}})"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split())


def test_the_trainer_imports_without_the_other_dependencies():
    blocked = ["polars", "sqlglot", "prefect", "mlflow", "ke_core.base.settings", "ke_core.base.storage"]
    assert "torch" in imported_by(f"sys.modules.update(dict.fromkeys({blocked}))\nimport ke_core.lm.train")


def test_generate_imports_neither_torch_nor_a_server(tmp_path):
    imported = imported_by(f"from deployments.cli import main\nmain(['generate', 'demo', '--out', {str(tmp_path)!r}])")
    assert (tmp_path / "dialogues.parquet").exists()
    assert not imported & {"torch", "prefect", "mlflow"}

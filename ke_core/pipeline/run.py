"""How steps are run. A step is a function that fills its first argument, an empty folder, from its other arguments.

Its positional arguments hold all that can change its output, so a flow can cache it by them. It may also take the
keywords `work`, a folder that outlasts a failed attempt, and `on_report`.
"""

import inspect
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ke_core.base.settings import LaunchSettings
from ke_core.lm.job import OnReport
from ke_core.models.finetuned.adapting import Base, adapt

Step = Callable[..., None]


class Run(Protocol):
    def __call__(self, step: Step, /, *inputs: Any, **unkeyed: Any) -> Path:
        """Return the folder that the step filled."""

    def adapter(self, launch: LaunchSettings) -> Callable[[Path, Base], dict[str, Path]]:
        """Check the launch settings, and return what adapts a model to each KB file in a folder."""


def call(
    step: Step, out: Path, inputs: tuple[Any, ...], unkeyed: dict[str, Any], work: Path, on_report: OnReport
) -> None:
    offered = {"work": work, "on_report": on_report}
    wanted = {name: offered[name] for name in inspect.signature(step).parameters if name in offered}
    step(out, *inputs, **unkeyed, **wanted)


@dataclass(frozen=True)
class PlainRun:
    """Runs each step here and now, in a new folder under `scratch`."""

    scratch: Path
    on_report: OnReport = lambda report: None

    def __call__(self, step: Step, /, *inputs: Any, **unkeyed: Any) -> Path:
        out = Path(tempfile.mkdtemp(dir=self.scratch)).absolute()
        call(step, out, inputs, unkeyed, out.with_suffix(".work"), self.on_report)
        return out

    def adapter(self, launch: LaunchSettings) -> Callable[[Path, Base], dict[str, Path]]:
        return lambda folder, base: {kb_file.stem: self(adapt, kb_file, base) for kb_file in folder.iterdir()}

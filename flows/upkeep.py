"""Flows that make no model: rolling one back, and clearing old files."""

from typing import Annotated

from prefect import get_run_logger
from pydantic import Field

from flows import forms
from flows.operating import ke_flow
from tasks import cleaning
from tasks.publish import Result
from tasks.summary import show_summary
from tasks.tracking import champions


@ke_flow("ke-rollback", "Roll back")
def ke_rollback(
    name: Annotated[str, forms.TRIMMED, Field(description="The model's name in MLflow.")],
    to: Annotated[forms.Number, Field(description="A version. Default: the one that was the champion before.")] = None,
) -> Result:
    """Give the champion alias back to an earlier version."""
    result = champions.roll_back(name, to)
    outcome = f"The champion of {name} is version {result['model_version']}, and was {result['rolled_back_from']}."
    get_run_logger().info("%s", outcome)
    show_summary(f"Rolled back: {name}", outcome)
    return result


@ke_flow("ke-clean", "Clean")
def ke_clean(
    older_than: Annotated[float, Field(ge=0, description="Days since a run last used it.")] = cleaning.DEFAULT_DAYS,
    dry_run: Annotated[bool, Field(description="Only say how much there is to remove.")] = False,
    keep_versions: Annotated[
        forms.Number, Field(ge=1, description="Remove the files of all but so many versions.")
    ] = None,
) -> Result:
    """Remove old caches and checkpoints. Registered models stay whole, unless a number to keep is given."""
    result = cleaning.clean(older_than, dry_run, keep_versions)
    outcome = ", ".join(f"{key.replace('_', ' ')}: {value}" for key, value in result.items())
    get_run_logger().info("%s", outcome)
    show_summary("To be cleaned" if dry_run else "Cleaned", outcome)
    return result

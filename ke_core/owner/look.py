"""The title, greeting, colour, logo, first suggestions and contact link of a model's chat page."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from ke_core.base.settings import Settings
from ke_core.owner.files import folder_of, read_yaml, write_yaml

Line = Annotated[str, Field(max_length=300)]
BRIGHTNESS = [0.2126, 0.7152, 0.0722]


class Look(Settings):
    title: Line = ""
    greeting: Line = "What would you like to know?"
    colour: str = Field(default="#23684a", pattern=r"^#[0-9a-fA-F]{6}$")
    logo: str = Field(default="", pattern=r"^(https?://\S+)?$", max_length=2000)
    suggestions: list[Line] = Field(default=[], max_length=6)
    contact: str = Field(default="", pattern=r"^((https?://|mailto:|tel:)\S+)?$", max_length=2000)
    """Where whoever wants a person, a booking or an order is sent."""

    @property
    def ink(self) -> str:
        """Black or white, whichever is easier to read on the colour."""
        parts = (int(self.colour[start : start + 2], 16) / 255 for start in (1, 3, 5))
        brightness = sum(
            weight * ((part + 0.055) / 1.055) ** 2.4 for weight, part in zip(BRIGHTNESS, parts, strict=True)
        )
        return "#000" if brightness > 0.179 else "#fff"


def file_of(model: str) -> Path:
    return folder_of(model) / "page.yaml"


def read_look(model: str) -> Look:
    return read_yaml(file_of(model), TypeAdapter(Look), Look())


def write_look(model: str, look: Look) -> None:
    write_yaml(file_of(model), look.model_dump(), "The chat page. A running server follows this file.")

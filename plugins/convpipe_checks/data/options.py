"""How to read data, and turn it into a model's inputs."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema


def _number(value: Any) -> Any:
    try:
        top, _, bottom = str(value).partition("/")
        return float(Fraction(top.strip()) / Fraction(bottom.strip() or 1))
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"'{value}' is not a number. Write 0.5 or 1/255") from None


def _parts(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [part for x in items for part in re.split(r"\s*[,x]\s*|\s+", str(x).strip("[]() "))]


_LOOSE = WithJsonSchema({"type": ["number", "string", "array"]})
Count = Annotated[int, Field(ge=1)]
Number = Annotated[float, BeforeValidator(_number), _LOOSE]
Numbers = Annotated[list[Number], BeforeValidator(_parts), _LOOSE]
Size = Annotated[list[Count], Field(min_length=1, max_length=2), BeforeValidator(_parts), _LOOSE]
Layout = Literal["nchw", "nhwc"]


class Options(BaseModel, frozen=True):
    """The options of the `dataset` flow, on their way to its stages."""

    label_column: str | None = None
    text_columns: list[str] | None = None
    header: bool | None = None
    classes: list[str] | None = None
    resize: list[int] | None = None
    crop: list[int] | None = None
    scale: float | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    layout: Layout | None = None
    bgr: bool = False
    tokenizer: Path | None = None
    max_length: int | None = None
    limit: int | None = None
    labels: bool = True

    @property
    def has_image_steps(self) -> bool:
        """Whether any option says what to do to an image."""
        steps = (self.resize, self.crop, self.mean, self.std, self.bgr)
        return any(steps) or self.scale is not None

    def rows(self, count: int) -> list[int] | range:
        """The samples to take. They are spread out, since data is often sorted by class."""
        if not self.limit or self.limit >= count:
            return range(count)
        return [step * (count - 1) // max(self.limit - 1, 1) for step in range(self.limit)]

"""Settings that several layers share. They import no PyTorch, so --help can list them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crossmimic.core.errors import UserError, unknown_name


class Checked(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, with an error that names the setting."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown_name("setting", name, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise UserError(f"Setting {name} is {first['input']!r}. {first['msg']}.") from error

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Pick these settings out of a learner's."""
        return cls.parse({name: values[name] for name in cls.model_fields if name in values})


class Hardware(Checked):
    """The machine."""

    device: str = "auto"
    """Such as cpu or cuda:1. auto prefers cuda."""
    threads: int = Field(1, ge=1, le=1024)
    """PyTorch's CPU threads."""
    bfloat16: bool = True
    """Train in mixed precision where the hardware has instructions for it."""
    compile: Literal["cuda", "always", "never"] = "cuda"
    """Where torch.compile builds the update. On a CPU that needs a C++ compiler."""
    background: bool = True
    """Simulate in other processes, beside the learning. The result is the same without."""


class RunSettings(Hardware):
    """The run's length, learning curve and checkpoints."""

    steps: int = Field(160_000, ge=1, le=10**9)
    """Control steps to train for."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds everything that is random."""
    eval_every: int = Field(10_000, ge=1)
    """Steps between the points of the learning curve."""
    eval_episodes: int = Field(2, ge=1)
    """Episodes per point of the learning curve."""
    save_seconds: float = Field(120, ge=0)
    """Seconds between checkpoints."""
    tensorboard: bool = False
    """Also write the curve for TensorBoard, in the run's folder."""
    wandb: str = ""
    """Also send the settings and the curve to this Weights & Biases project, as [team/]name."""

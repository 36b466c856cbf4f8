"""How well a policy predicts episodes that it never trained on, beside guesses that are blind."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ValidationError, computed_field

from crossmimic.core.files import write_text
from crossmimic.models.weights import Damaged
from crossmimic.training.folder import Run
from crossmimic.training.text_tables import aligned, cell

POLICY, WRONG_PICTURE = "policy", "wrong_picture"
STILL, NEAREST, NEAREST_CHANGE = BLIND = "holding_still", "nearest_state", "nearest_change"

_FILE = "verdict.json"
# Pictures count as unused where wrong ones raise the error by less than this factor.
_PICTURES_MATTER = 1.05

Errors = dict[str, float | None]
"""By who guessed. None where that guess has nothing to go on."""


class Trace(BaseModel):
    """One component through one episode, in the dataset's units."""

    label: str
    recorded: list[tuple[float, float | None]]
    """Seconds and values. None breaks the line."""
    planned: list[tuple[float, float | None]]


class Verdict(BaseModel):
    episodes: list[str]
    """Those that were scored."""
    trained_on: int
    """Episodes of the dataset that were left out, because the run has trained on them."""
    windows: int
    seconds: float
    """What each window lasts."""
    errors: dict[str, Errors]
    """Mean absolute errors in real units: each arm's pose, and each component of the action."""
    overall: dict[str, float]
    """The mean over components, each in units of its spread."""
    refusals: dict[str, int]
    """How many observations the policy refused with each message."""
    notes: list[str]
    traces: list[Trace]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def best_blind_guess(self) -> str:
        return min((name for name in BLIND if name in self.overall), key=self.overall.__getitem__)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ratio(self) -> float | None:
        """The policy's error over the best blind guess's, unless that has none."""
        blind = self.overall[self.best_blind_guess]
        return self.overall[POLICY] / blind if blind else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def beats_blind_guesses(self) -> bool:
        return self.overall[POLICY] < self.overall[self.best_blind_guess]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def uses_pictures(self) -> bool | None:
        """None where there was no other picture to show."""
        wrong = self.overall.get(WRONG_PICTURE)
        return None if wrong is None else wrong > _PICTURES_MATTER * self.overall[POLICY]

    @property
    def scope(self) -> str:
        left_out = f" Left out: {self.trained_on} that the run trained on." * bool(self.trained_on)
        return (
            f"Mean error over the next {self.seconds:.2g} s, at {self.windows} moments of "
            f"{len(self.episodes)} held-out episode{'s' * (len(self.episodes) != 1)}.{left_out}"
        )

    @property
    def table(self) -> list[list[str]]:
        rows: dict[str, Mapping[str, float | None]]
        rows = {**self.errors, "all, in units of their spread": self.overall}
        return [["Held-out error", *map(_spoken, self.overall)]] + [
            [label, *(cell(row[name]) for name in self.overall)] for label, row in rows.items()
        ]

    @property
    def conclusion(self) -> str:
        best = f"the best blind guess ({_spoken(self.best_blind_guess)})"
        if self.ratio is None:
            return f"The policy does not beat {best}, which makes no error here."
        if self.beats_blind_guesses:
            return f"The policy beats every blind guess: its error is {self.ratio:.2f} of {best}."
        beaten = any(self.overall[POLICY] < self.overall.get(name, 0) for name in BLIND)
        return (
            f"The policy {'does not beat every' if beaten else 'beats no'} blind guess: its error "
            f"is {self.ratio:.2f} times that of {best}. Do not expect it to do the task."
        )

    @property
    def warnings(self) -> list[str]:
        found = [*self.notes]
        if self.uses_pictures is False:
            found.append("The policy ignores its pictures: it does about as well with wrong ones.")
        if self.refusals:
            found.append(
                f"The policy refused {sum(self.refusals.values())} more moments, which are not "
                f"scored. The first: {next(iter(self.refusals))}"
            )
        return found

    def __str__(self) -> str:
        return "\n".join([self.scope, aligned(self.table), self.conclusion, *self.warnings])

    def save(self, run: Run) -> None:
        write_text(run.path / _FILE, self.model_dump_json() + "\n")

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """The one given when the run's training ended."""
        file = run.path / _FILE
        try:
            return cls.model_validate_json(file.read_bytes()) if file.exists() else None
        except ValidationError as error:
            raise Damaged(file, error) from error

    @staticmethod
    def discard(run: Run) -> None:
        (run.path / _FILE).unlink(missing_ok=True)


def _spoken(name: str) -> str:
    return name.replace("_", " ")

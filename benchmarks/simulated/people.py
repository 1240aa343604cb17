"""Simulated studies for the pooled fits' coverage, written without boldtrace's models.

Each process is stepped or drawn directly. People are skewed or correlated where real ones are, so
the truth is not the hierarchy that the fit assumes. To add a model, add a `Study` to `STUDIES`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import truncnorm

from .learners import learner

Random = np.random.Generator


@dataclass(frozen=True)
class Study:
    """`people` draws each term's value for so many people, and `trials` simulates them."""

    model: str
    subjects: int
    people: Callable[[Random, int], dict[str, np.ndarray]]
    trials: Callable[[Random, pd.DataFrame], pd.DataFrame]
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: The true means, where they are not simply those of `people`.
    stated: Mapping[str, float] | None = None

    def truth(self) -> pd.Series:
        if self.stated:
            return pd.Series(self.stated)
        return pd.Series(pd.DataFrame(self.people(np.random.default_rng(0), 10**6)).mean())

    def simulate(self, random: Random) -> pd.DataFrame:
        return self.trials(random, pd.DataFrame(self.people(random, self.subjects)))


def _each(people: pd.DataFrame, count: int) -> pd.DataFrame:
    """A row for each of `count` trials of each person."""
    return people.loc[people.index.repeat(count)].rename_axis("participant_id").reset_index()


def raters(random: Random, count: int) -> dict[str, np.ndarray]:
    """A bias moves all of a person's criteria together, and a factor spreads them."""
    bias, width = random.normal(0.7, 0.3, count), random.lognormal(0, 0.25, count)
    places = enumerate([-1, -0.45, 0, 0.45, 1], 1)
    memory = {"mu": random.normal(1.5, 0.4, count), "sigma": random.normal(1.25, 0.15, count)}
    return memory | {f"criterion_{n}": bias + width * place for n, place in places}


def ratings(random: Random, people: pd.DataFrame) -> pd.DataFrame:
    own = _each(people, 60)
    old, noise = own.index % 2 == 0, random.normal(size=len(own))
    strength = np.where(old, own.mu + own.sigma * noise, noise)
    rating = 1 + (strength[:, None] > own.filter(like="criterion").to_numpy()).sum(axis=1)
    kept = own.filter(["participant_id", "group"])
    return kept.assign(stimulus=np.where(old, "old", "new"), rating=rating)


def two_groups(random: Random, count: int) -> dict[str, np.ndarray]:
    """Eight patients, who vary three times as much as the controls."""
    patient = np.arange(count) < 8
    mu = random.normal(np.where(patient, 1.1, 1.6), np.where(patient, 0.6, 0.2))
    return raters(random, count) | {"mu": mu, "group": np.where(patient, "patient", "control")}


def deciders(random: Random, count: int) -> dict[str, np.ndarray]:
    """Cautious people are slower to respond as well."""
    caution = random.normal(size=count)
    return {
        "drift stimulus_sign": random.normal(1.5, 0.4, count),
        "boundary": 1.5 * np.exp(0.17 * caution),
        "start": random.normal(0.5, 0.03, count),
        "non_decision": 0.4 * np.exp(0.07 * caution + random.normal(0, 0.12, count)),
        "drift_sd": random.gamma(25, 1 / 25, count),
        "start_range": np.full(count, 0.3),
        "non_decision_range": random.gamma(25, 0.15 / 25, count),
    }


def diffusions(random: Random, people: pd.DataFrame, step: float = 5e-4) -> pd.DataFrame:
    own = _each(people, 80)
    count, old, boundary = len(own), own.index % 2 == 0, own.boundary.to_numpy()
    drift = random.normal(np.where(old, 1, -1) * own["drift stimulus_sign"], own.drift_sd)
    place = np.array(own.start * boundary + own.start_range * random.uniform(-0.5, 0.5, count))
    time = np.array(own.non_decision + own.non_decision_range * random.uniform(-0.5, 0.5, count))
    # A walk in steps overshoots by this much on average (Siegmund 1979).
    live, overshoot = np.arange(count), 0.5826 * step**0.5
    while len(live):
        place[live] += drift[live] * step + step**0.5 * random.normal(size=len(live))
        time[live] += step
        live = live[(place[live] > overshoot) & (place[live] < boundary[live] - overshoot)]
    answers = _with_guesses(random, np.where(place > boundary / 2, "old", "new"), time)
    return own[["participant_id"]].assign(stimulus=np.where(old, "old", "new"), **answers)


def _with_guesses(random: Random, response: np.ndarray, time: np.ndarray) -> dict[str, Any]:
    """2% are guesses, and the deadline is 3 s."""
    guessed = random.random(len(time)) < 0.02
    response = np.where(guessed, random.choice(np.unique(response), len(time)), response)
    time = np.where(guessed, random.uniform(0, 3, len(time)), time)
    return {
        "response": pd.Series(response).where(time < 3),
        "response_time": np.where(time < 3, time, np.nan),
    }


def comparers(random: Random, count: int) -> dict[str, np.ndarray]:
    typical = {
        **{"non_decision": 0.35, "holistic_threshold": 1.8, "match_drift": 3.2},
        **{"mismatch_slope": 1.2, "serial_base": 1.8, "serial_step": 0.29, "serial_drift": 3.0},
        **{"contrast_slope": 0.1, "false_mismatch": 0.047},
    }
    return {name: value * random.lognormal(0, 0.1, count) for name, value in typical.items()}


def comparisons(random: Random, people: pd.DataFrame) -> pd.DataFrame:
    """Strings of four letters, half of them the same and the others permuted."""
    own = _each(people, 168)
    count, same = len(own), own.index % 2 == 0
    orders = np.array([random.permutation(4) for _ in range(count)])
    orders[same] = np.arange(4)
    moved = abs(orders - np.arange(4))
    displacement, matches = moved.sum(axis=1), (moved.cumsum(axis=1) == 0).sum(axis=1)

    def passage(threshold: Any, drift: Any) -> np.ndarray:
        arrives = random.random(count) < np.exp(2 * threshold * np.minimum(drift, 0))
        return np.where(arrives, random.wald(threshold / abs(drift), threshold**2), np.inf)

    holistic = passage(own.holistic_threshold, own.match_drift - own.mismatch_slope * displacement)
    letter = np.minimum(random.geometric(own.false_mismatch), matches + 1)
    drift = own.serial_drift + own.contrast_slope * displacement
    serial = np.where(
        letter > 4, np.inf, passage(own.serial_base + own.serial_step * letter, drift)
    )
    time = np.minimum(holistic, serial) + own.non_decision.to_numpy()
    return own[["participant_id"]].assign(
        stimulus=np.where(displacement == 0, "same", "different"),
        displacement=displacement,
        left_matching_sequence=matches,
        **_with_guesses(random, np.where(holistic < serial, "same", "different"), time),
    )


def learning_people(random: Random, count: int) -> dict[str, np.ndarray]:
    rate, weight = random.beta(3, 7, count), random.lognormal(1.5, 0.35, count)
    return {"learning_rate": rate, "inverse_temperature": weight}


def learning(random: Random, people: pd.DataFrame) -> pd.DataFrame:
    own = [learner(random, *values, missing=0.02) for values in people.to_numpy()]
    return pd.concat([t.assign(participant_id=n) for n, t in enumerate(own)], ignore_index=True)


def racers(random: Random, count: int) -> dict[str, np.ndarray]:
    """Those with a high rate for the right answer have one for the wrong answer too."""
    speed = random.normal(size=count)
    return {
        "drift": 2.6 + 0.4 * speed,
        "error_drift": 1.0 + 0.15 * speed + random.normal(0, 0.25, count),
        "threshold": random.lognormal(-0.25, 0.2, count),
        "start_range": random.lognormal(-0.5, 0.2, count),
        "non_decision": random.lognormal(-1.4, 0.15, count),
    }


def races(random: Random, people: pd.DataFrame) -> pd.DataFrame:
    """Two ballistic accumulators, whose rates are normal and positive."""
    own = _each(people, 200)
    keys, shown = np.array(["left", "right"]), own.index.to_numpy() % 2
    mean = np.where(shown == np.arange(2)[:, None], own.drift, own.error_drift)
    rates = truncnorm.rvs(-mean, np.inf, mean, random_state=random)
    times = (
        own.threshold.to_numpy() + own.start_range.to_numpy() * random.random(mean.shape)
    ) / rates
    time = times.min(axis=0) + own.non_decision.to_numpy()
    answers = _with_guesses(random, keys[times.argmin(axis=0)], time)
    return own[["participant_id"]].assign(stimulus=keys[shown], **answers)


TIMED = {"deadline": 3, "lapse_window": 3}
STUDIES = {
    "uvsd": Study("uvsd", 30, raters, ratings),
    "groups": Study(
        "uvsd",
        32,
        two_groups,
        ratings,
        {"parameters": ("mu ~ group",)},
        {"mu": 1.6, "mu group[T.patient]": -0.5, "sigma": 1.25},
    ),
    "rescorla-wagner": Study("rescorla-wagner", 20, learning_people, learning),
    "lba": Study("lba", 16, racers, races, TIMED),
    "dual-system": Study("dual-system", 10, comparers, comparisons, TIMED),
    "ddm": Study(
        "ddm", 16, deciders, diffusions, TIMED | {"parameters": ("drift ~ 0 + stimulus_sign",)}
    ),
}

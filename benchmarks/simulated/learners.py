"""Simulated learners, one trial at a time in plain Python, written apart from the models."""

import math

import numpy as np
import pandas as pd


def learner(
    random: np.random.Generator,
    rate: float | dict[str, float],
    weight: float,
    *,
    down: float | None = None,
    stickiness: float = 0.0,
    keys: str = "fj",
    cues: str = "AB",
    blocks: int = 2,
    trials: int = 60,
    missing: float = 0.0,
) -> pd.DataFrame:
    """One person's trials. The best key for each cue pays 1 on 80% of trials, and the others on
    20%; it changes halfway through a block. `rate` may differ by cue.

    `true_chance`, `true_value` and `true_error` are what the learner computed.
    """
    rows = []
    for block in range(blocks):
        worth = {(cue, key): 0.5 for cue in cues for key in keys}
        last, best = {}, {cue: int(random.integers(len(keys))) for cue in cues}
        for trial in range(trials):
            cue = cues[random.integers(len(cues))]
            row = {"block": block + 1, "trial": trial + 1, "stimulus": cue}
            if random.random() >= missing:
                pulls = [
                    math.exp(weight * worth[cue, key] + stickiness * (last.get(cue) == key))
                    for key in keys
                ]
                chances = np.divide(pulls, sum(pulls))
                place = random.choice(len(keys), p=chances)
                key = last[cue] = keys[place]
                is_best = place == (best[cue] + (2 * trial >= trials)) % len(keys)
                paid = float(random.random() < (0.8 if is_best else 0.2))
                error = paid - worth[cue, key]
                row |= {"response": key, "outcome": paid, "true_chance": chances[place]}
                row |= {"true_value": worth[cue, key], "true_error": error}
                up = rate[cue] if isinstance(rate, dict) else rate
                worth[cue, key] += (up if error > 0 or down is None else down) * error
            rows.append(row)
    return pd.DataFrame(rows)

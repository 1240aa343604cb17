"""Reinforcement learning beside a working memory of limited capacity (Collins 2024)."""

import numpy as np
from scipy.special import softmax

from boldtrace.models.learning.learning_model import LearningModel
from boldtrace.models.model import Parameter


class WorkingMemory(LearningModel):
    name = "rlwm"
    attributes = {"set_size": None}

    def parameters(self):
        return (
            Parameter("alpha", 0, 1, 0.05, "learning rate", scale=0.05),
            Parameter("stickiness", -1, 1, 0, "worth of the last key", scale=0.03),
            Parameter("rho", 0, 1, 0.85, "reliance on working memory", scale=0.1),
            Parameter("forget", 0, 1, 0.2, "decay of working memory on each trial", scale=0.1),
            Parameter("epsilon", 0, 1, 0.03, "share of guesses", scale=0.03),
            Parameter("capacity", 2, 6, 3.5, "items in working memory", scale=0.7),
        )

    def begin(self, values, trial):
        even = np.full((len(trial["cue"]), self.n_cues, self.n_options), 1 / self.n_options)
        return {"slow": even, "fast": even.copy(), "last": np.zeros_like(even[:, 0])}

    def choose(self, memory, values, trial):
        shown = np.arange(len(trial["cue"])), trial["cue"]
        habit = values["stickiness"][:, None] * memory["last"]
        slow, fast = (softmax(25 * (memory[k][shown] + habit), axis=1) for k in ("slow", "fast"))
        held = values["rho"] * np.minimum(1, values["capacity"] / trial["set_size"])
        policy = slow + held[:, None] * (fast - slow)
        return policy + values["epsilon"][:, None] * (1 / self.n_options - policy)

    def learn(self, memory, values, trial):
        chosen = np.arange(len(trial["cue"])), trial["cue"], trial["choice"]
        memory["fast"] += values["forget"][:, None, None] * (1 / self.n_options - memory["fast"])
        memory["fast"][chosen] += trial["reward"] * (1 - memory["fast"][chosen])
        memory["slow"][chosen] += trial["reward"] * values["alpha"] * (1 - memory["slow"][chosen])
        memory["last"] = np.eye(self.n_options)[trial["choice"]]

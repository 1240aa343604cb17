"""The delta rule, as a user would write it."""

import numpy as np

from boldtrace.models.learning.learning_model import LearningModel
from boldtrace.models.model import Parameter, Quantity


class Delta(LearningModel):
    name = "own-delta"

    def parameters(self):
        rate = Parameter("rate", 0, 1, 0.3, "learning rate", scale=0.2)
        return rate, Parameter("weight", 0, 50, 4, "inverse temperature", scale=2)

    def quantities(self):
        return (Quantity("prediction_error", "outcome less value", at_outcome=True),)

    def begin(self, values, trial):
        return {"worth": np.full((len(trial["cue"]), self.n_cues, self.n_options), 0.5)}

    def choose(self, memory, values, trial):
        worth = memory["worth"][np.arange(len(trial["cue"])), trial["cue"]]
        return np.exp(values["weight"][:, None] * worth)

    def learn(self, memory, values, trial):
        chosen = np.arange(len(trial["cue"])), trial["cue"], trial["choice"]
        error = trial["reward"] - memory["worth"][chosen]
        memory["worth"][chosen] += values["rate"] * error
        return {"prediction_error": error}

"""Other samplers, in HSSM's environment. Each job prints its rows as JSON on the last line.

posterior_peer.py hssm TRIALS.tsv | numpyro COUNTS.tsv | arviz DRAWS.nc
"""

import json
import sys

import arviz
import numpy as np
import pandas as pd
from timing import measure

TUNE, DRAWS = 150, 150


def hssm_speed(file: str) -> list[dict]:
    """One short chain of the simple diffusion, with HSSM's own sampler, priors and lapses."""
    import hssm

    trials = pd.read_csv(file, sep="\t")
    trials = trials.assign(response=2 * trials["response"] - 1)
    formulas = {"v": "0 + stim + (0 + stim | subject)", "a": "1 + (1 | subject)"}
    formulas["t"] = formulas["a"]
    include = [{"name": name, "formula": f"{name} ~ {text}"} for name, text in formulas.items()]
    model = hssm.HSSM(trials[["rt", "response", "stim", "subject"]], include=include, z=0.5)
    timing = measure(
        lambda: model.sample(
            chains=1,
            cores=1,
            tune=TUNE,
            draws=DRAWS,
            random_seed=0,
            progressbar=False,
            idata_kwargs={"log_likelihood": False},
        )
    )
    names = [n for n in timing.result.posterior if "|" not in n or n.endswith("_sigma")]
    rows = arviz.summary(timing.result, names)
    print(rows, file=sys.stderr)
    drawing = float(timing.result.sample_stats["process_time_diff"].sum())
    return [{"seconds": timing.cpu, "drawing": drawing, "ess": float(rows["ess_bulk"].min())}]


def numpyro_posterior(file: str) -> list[dict]:
    """Equal-variance detection, with correlated `mu` and `criterion`, by NUTS.

    Means are N(0, 2). The covariance has Huang and Wand's (2013) prior with scales of 0.5, written
    as its marginal density in two SDs and a correlation.
    """
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS

    counts = pd.read_csv(file, sep="\t")
    said_old, trials = counts[["hits", "alarms"]].to_numpy(), counts[["trials"]].to_numpy()

    def model() -> None:
        mean = numpyro.sample("mean", dist.Normal(0, 2).expand([2]))
        sd = numpyro.sample("spread", dist.Uniform(0, 20).expand([2]))
        r = numpyro.sample("r", dist.Uniform(-1, 1))
        determinant, precisions = sd.prod() ** 2 * (1 - r**2), 1 / (sd**2 * (1 - r**2))
        prior = -3.5 * jnp.log(determinant) - 2.5 * jnp.log(3 * precisions + 0.5**-2).sum()
        numpyro.factor("covariance", prior + 2 * jnp.log(sd).sum())
        noise = numpyro.sample("noise", dist.Normal().expand([len(counts), 2]))
        mixing = jnp.array([[1, r], [0, jnp.sqrt(1 - r**2)]])
        own = numpyro.deterministic("own", mean + sd * (noise @ mixing))
        chance = jax.scipy.stats.norm.cdf(own @ jnp.array([[1, 0], [-1, -1]]))
        numpyro.sample("said_old", dist.Binomial(trials, chance), obs=said_old)

    numpyro.enable_x64()
    kernel = NUTS(model, target_accept_prob=0.9, init_strategy=numpyro.infer.init_to_feasible)
    chain = MCMC(kernel, num_warmup=1000, num_samples=20_000, progress_bar=False)
    chain.run(jax.random.key(0))
    draws = {name: np.array(chain.get_samples()[name])[None] for name in ("mean", "spread", "own")}
    return _summary(arviz.convert_to_inference_data(draws))


def opened(file: str) -> list[dict]:
    import xarray

    return _summary(arviz.convert_to_inference_data(xarray.open_dataset(file)))


def _summary(draws: arviz.InferenceData) -> list[dict]:
    rows = arviz.summary(draws, ["mean", "spread", "own"], round_to="none")
    return rows.rename_axis("name").reset_index().to_dict("records")


if __name__ == "__main__":
    jobs = {"hssm": hssm_speed, "numpyro": numpyro_posterior, "arviz": opened}
    print(json.dumps(jobs[sys.argv[1]](sys.argv[2])))

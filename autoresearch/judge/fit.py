"""Fits the model of the scores in `model.py` to the session's repeated runs.

A session has too few of them for a library's optimiser. So the deviations are chosen from a small grid, by restricted
likelihood with a prior, and outliers and jumps by forward selection.

For example, one experiment is run nine times, with the seeds 1, 2, 3, 1, 2, 3, 1, 2, 3. Lower scores are better, and
nothing bounds the noise:

    >>> def fitted(*scores):
    ...     readings = [Reading(i + 1, 0, i % 3 + 1, "", "", score) for i, score in enumerate(scores)]
    ...     model = fit(readings, Bounds(Noise(), 0.0), resumed_at=0, better=-1)
    ...     found = [(each.kind, each.after.position, round(each.size, 2)) for each in model.anomalies]
    ...     return round(model.noise.deviation, 2), found

These scores have a standard deviation of 1.0. The fit finds that run 5 is an outlier, and that the noise is only 0.13:

    >>> fitted(10.01, 10.2, 9.9, 10.1, 13.0, 10.03, 9.8, 10.12, 9.97)
    (0.13, [('outlier', 5, 2.98)])

If the scores stay high from run 5 on, it finds a jump in the machine's level instead:

    >>> fitted(10.0, 10.2, 9.9, 10.1, 13.0, 13.0, 12.8, 13.1, 13.0)
    (0.14, [('jump', 5, 2.93)])
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autoresearch.history.experiment import Reading
from autoresearch.judge.anomaly import Anomaly
from autoresearch.judge.bounds import Bounds
from autoresearch.judge.model import LARGEST_SEED_EFFECT, Array, Model, contrasts_of, covariances_of, scores_of
from autoresearch.judge.noise import Noise

# Deviations in multiples of the noise between matched runs, each with its prior probability.
SEED_EFFECTS = {0: 0.6, 1.5: 0.14, 4: 0.12, 15: 0.07, 100: 0.04, LARGEST_SEED_EFFECT: 0.03}
RERUN_NOISES = {1: 0.7, 0.4: 0.2, 0.005: 0.1}  # the rest of the noise comes back with the same code and seed
DRIFTS = {0: 0.8, 0.3: 0.15, 1.5: 0.05}  # from one run to the next
GRID = np.array(list(itertools.product(SEED_EFFECTS, RERUN_NOISES, DRIFTS)), dtype=float)
LOG_PRIOR = np.log(list(itertools.product(SEED_EFFECTS.values(), RERUN_NOISES.values(), DRIFTS.values()))).sum(axis=1)

# Prior probabilities of anomalies.
OUTLIER = 0.02
COLD_START = 0.15  # that a runner's first run is an outlier
BLOW_UP = 0.01  # for each code and seed that were run twice
JUMP = 0.005  # at each run
JUMP_BETWEEN_RUNNERS = 0.5
LUCKY = 0.3  # times those, for an outlier that is too good: most of what disturbs a run slows it down
ONE_STEP = 1e-20  # times those, for an anomaly of one step of a discrete score: that is what its noise looks like
CONTAGION = 5  # each anomaly found adds this many times its prior to the next
SMALLEST_ANOMALY = 4  # standard errors; above that, each order of magnitude is as likely as the next
SIZE_DENSITY = 0.1  # of an anomaly's size, for each factor of e

HOPELESS = 18  # in log evidence, behind the best model so far
EXACT = 1e-10  # of a figure; a difference below this comes from the arithmetic


def fit(readings: Sequence[Reading], bounds: Bounds, resumed_at: int, better: int) -> Model:
    """Return the likeliest model of these readings. `better` is 1 if higher scores are better, and -1 if lower are.

    Anomalies are added one at a time, and the likeliest model along the way is taken. The search goes on past a step
    that makes the model less likely, since several anomalies can hide one another.
    """
    search = _Search(readings, bounds, resumed_at, better)
    model = search.best_model()
    evidence = search.evidence.max()
    while search.can_add_an_anomaly and search.add_an_anomaly():
        its_evidence = search.evidence.max()
        if its_evidence > evidence:
            model = search.best_model()
            evidence = its_evidence
        elif its_evidence < evidence - HOPELESS:
            break
    return model


class _Search:
    """A forward selection of anomalies, by regression at every point of the grid at once.

    Its arrays have a row for each point.
    """

    def __init__(self, readings: Sequence[Reading], bounds: Bounds, resumed_at: int, better: int) -> None:
        self.readings = readings
        self.ceiling = bounds.ceiling
        self.resolution = bounds.resolution
        self.least_variance = bounds.resolution**2 / 12  # that of rounding
        self.better = better
        self.candidates = _possible_anomalies(readings)
        self.log_priors = np.log([_prior(anomaly, resumed_at) for anomaly in self.candidates])
        self.kinds = np.array([anomaly.kind for anomaly in self.candidates])
        self.chosen: list[int] = []

        contrasts = contrasts_of(readings)
        factors = np.linalg.cholesky(contrasts @ covariances_of(readings, GRID) @ contrasts.T)
        whitening = np.linalg.inv(factors)
        self.columns = whitening @ (contrasts @ _patterns(readings, self.candidates))  # one for each candidate
        self.scores = whitening @ (contrasts @ scores_of(readings))
        self.log_weights = LOG_PRIOR - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)

        # What the chosen anomalies leave unexplained, of the scores and of each candidate's column.
        self.basis = np.zeros((len(GRID), 0, len(contrasts)))
        self.residuals = self.scores
        self.lengths = np.einsum("gij,gij->gj", self.columns, self.columns)
        self.shortest = EXACT * self.lengths.max(axis=1, keepdims=True)
        self.floor = EXACT**2 * (self.scores**2).sum(axis=1)

        # A run that repeats its seed's score exactly tells nothing of the noise between seeds.
        distinct = {(reading.experiment, reading.place, reading.seed, reading.score) for reading in readings}
        self.freedom = max(1, len(contrasts) - len(readings) + len(distinct))
        self.most_anomalies = 2 * self.freedom // 3
        self.most_blow_ups = max(1, self.freedom // 8)  # more of them are just what this code's noise looks like

    @property
    def squares(self) -> Array:
        squares: Array = np.maximum((self.residuals**2).sum(axis=1), self.floor)
        return squares

    @property
    def evidence(self) -> Array:
        """The log of the evidence for the chosen anomalies, at each point of the grid."""
        evidence: Array = self.log_weights + self._log_likelihood(self.squares)
        return evidence

    @property
    def can_add_an_anomaly(self) -> bool:
        return len(self.chosen) < self.most_anomalies and bool((self.squares > self.floor).all())

    def add_an_anomaly(self) -> bool:
        """Add the likeliest further anomaly. Return False if the runs cannot tell any further one apart."""
        lengths = np.maximum(self.lengths, self.shortest)
        sizes = (self.residuals[:, None, :] @ self.columns)[:, 0] / lengths
        nothing = np.maximum(EXACT * self.squares, self.floor)[:, None]
        left = np.maximum(self.squares[:, None] - sizes**2 * lengths, nothing)
        self.freedom -= 1

        smallest = SMALLEST_ANOMALY * np.sqrt(left / self.freedom / lengths)
        density = SIZE_DENSITY / np.maximum(np.abs(sizes), smallest)
        density[(self.kinds == "outlier") & (self.better * sizes > 0)] *= LUCKY
        density[np.abs(sizes) < 1.5 * self.resolution] *= ONE_STEP
        # A machine that has had anomalies is likely to have more.
        log_priors = np.minimum(self.log_priors + math.log(1 + CONTAGION * len(self.chosen)), math.log(0.5))
        log_weights = self.log_weights[:, None] + log_priors + np.log(density / np.sqrt(lengths))
        merits = (log_weights + self._log_likelihood(left)).max(axis=0)
        merits[(self.lengths <= self.shortest).any(axis=0)] = -np.inf
        # If no other code varies with the seed, this one's spread is all that is known of the noise.
        merits[(self.kinds == "blow-up") & (left <= nothing).all(axis=0)] = -np.inf
        if (self.kinds[self.chosen] == "blow-up").sum() >= self.most_blow_ups:
            merits[self.kinds == "blow-up"] = -np.inf
        index = int(merits.argmax())
        if merits[index] == -np.inf:
            return False
        self.chosen.append(index)
        self.log_weights = log_weights[:, index]
        self._explain(self.columns[:, None, :, index])
        return True

    def _explain(self, column: Array) -> None:
        """Project an anomaly's column out of the residuals and the other columns, by one Gram-Schmidt step."""
        unit = column - column @ self.basis.swapaxes(1, 2) @ self.basis
        unit /= np.linalg.norm(unit, axis=2, keepdims=True)
        self.basis = np.concatenate([self.basis, unit], axis=1)
        self.lengths = self.lengths - (unit @ self.columns)[:, 0] ** 2
        self.residuals = self.residuals - unit[:, 0] * (unit @ self.residuals[:, :, None])[:, 0]

    def _log_likelihood(self, squares: Array) -> Array:
        """Return the log likelihood of these sums of squared residuals, with the size of the noise integrated out."""
        squares = np.maximum(squares, self.freedom * self.least_variance)
        fit = math.lgamma(self.freedom / 2) - self.freedom / 2 * np.log(math.pi * squares)
        if not self.ceiling.freedom:
            return fit
        excess = np.maximum(squares / self.freedom / self.ceiling.deviation**2, 1.0)
        penalty: Array = self.ceiling.freedom / 2 * (np.log(excess) + 1 / excess - 1)
        return fit - penalty

    def _noise(self) -> Noise:
        """Return the noise, averaged over the grid. If its points disagree, the noise has fewer degrees of freedom."""
        evidence = self.evidence
        weights = np.exp(evidence - evidence.max())
        logs = np.log(np.maximum(self.squares / self.freedom, self.least_variance))
        mean = np.average(logs, weights=weights)
        doubt = np.average((logs - mean) ** 2, weights=weights)
        freedom = max(1, round(2 / (2 / self.freedom + doubt)))
        return Noise(math.exp(mean) * freedom, freedom)

    def best_model(self) -> Model:
        row = int(self.evidence.argmax())
        noise = self._noise() if self.squares[row] > self.floor[row] else Noise(0.0, self.freedom)
        sizes = np.linalg.lstsq(self.columns[row][:, self.chosen], self.scores[row], rcond=None)[0].tolist()
        anomalies = [replace(self.candidates[index], size=size) for index, size in zip(self.chosen, sizes, strict=True)]
        seed_effect, rerun_noise, drift = GRID[row].tolist()
        return Model(self.readings, noise, seed_effect, rerun_noise, drift, anomalies)


def _possible_anomalies(readings: Sequence[Reading]) -> list[Anomaly]:
    anomalies = [Anomaly("outlier", reading, reading) for reading in readings]
    last: dict[tuple[str, str], Reading] = {}
    for reading in readings:
        if reading.place in last:
            anomalies.append(Anomaly("jump", last[reading.place], reading))
        last[reading.place] = reading
    runs: dict[tuple[int, int, str], list[Reading]] = {}
    for reading in readings:
        runs.setdefault((reading.experiment, reading.seed, reading.node), []).append(reading)
    return anomalies + [Anomaly("blow-up", same[0], same[0]) for same in runs.values() if len(same) > 1]


def _patterns(readings: Sequence[Reading], anomalies: Sequence[Anomaly]) -> Array:
    """Return a matrix with a column for each anomaly, which holds the anomaly's share in each reading."""
    return np.array([[anomaly.share_in(reading) for anomaly in anomalies] for reading in readings])


def _prior(anomaly: Anomaly, resumed_at: int) -> float:
    if anomaly.kind == "blow-up":
        return BLOW_UP
    if anomaly.kind == "outlier":
        return COLD_START if anomaly.after.position in (1, resumed_at + 1) else OUTLIER
    if anomaly.before.position <= resumed_at < anomaly.after.position:
        return JUMP_BETWEEN_RUNNERS
    return min(JUMP * (anomaly.after.position - anomaly.before.position), OUTLIER / 2)

"""Programs on GluonTS."""

import gluonts.mx as ts
import mxnet as mx
import numpy as np
import pandas as pd
from gluonts.dataset.common import ListDataset
from gluonts.model.predictor import Predictor
from gluonts.mx import distribution as laws
from gluonts.mx.trainer.model_iteration_averaging import Alpha_Suffix, ModelIterationAveraging
from gluonts.mx.util import get_hybrid_forward_input_names
from mxnet import gluon, nd

from tests.libraries.common import Programs, both_ways, fill, ids, normal

PROGRAMS = Programs()
HORIZON = {"prediction_length": 3, "batch_size": 4}
DAILY = HORIZON | {"freq": "D"}
WINDOW = DAILY | {"context_length": 6}
SMALL = {"num_cells": 5, "num_layers": 1}
WAVES = (5 + 3 * np.sin(np.arange(120) * 0.9)).round().reshape(3, 40)


def series(targets):
    start = pd.Period("2020-01-01", "D")
    rows = [{"start": start, "target": x, "feat_static_cat": [at]} for at, x in enumerate(targets)]
    return ListDataset(rows, "D", one_dim_target=np.ndim(targets) == 2)


SINGLE, SEVERAL = series(WAVES), series([[WAVES[1] + WAVES[2], *WAVES[1:]]])
# An estimator, its settings, and its data.
ESTIMATORS = {
    "feed_forward": (ts.SimpleFeedForwardEstimator, HORIZON | {"batch_normalization": True}, SINGLE),
    "deepar": (ts.DeepAREstimator, WINDOW | SMALL | {"dropout_rate": 0}, SINGLE),
    "deepar_counts": (
        ts.DeepAREstimator,
        WINDOW | SMALL | {"dropout_rate": 0, "cell_type": "gru", "distr_output": laws.NegativeBinomialOutput()},
        SINGLE,
    ),
    "deepar_zoneout": (ts.DeepAREstimator, WINDOW | SMALL | {"dropoutcell_type": "RNNZoneoutCell"}, SINGLE),
    "canonical": (
        ts.CanonicalRNNEstimator,
        {"freq": "D", "prediction_length": 3, "context_length": 6, "cardinality": [3]},
        SINGLE,
    ),
    "deep_factor": (ts.DeepFactorEstimator, WINDOW | {"cardinality": [3]}, SINGLE),
    "deep_state": (ts.DeepStateEstimator, DAILY | SMALL | {"cardinality": [3], "dropout_rate": 0}, SINGLE),
    "deepvar": (ts.DeepVAREstimator, WINDOW | SMALL | {"target_dim": 3, "dropout_rate": 0, "rank": 2}, SEVERAL),
    "hierarchical": (
        ts.DeepVARHierarchicalEstimator,
        WINDOW | SMALL | {"S": np.array([[1, 1], [1, 0], [0, 1]]), "dropout_rate": 0},
        SEVERAL,
    ),
    "gpvar": (ts.GPVAREstimator, WINDOW | SMALL | {"target_dim": 3, "dropout_rate": 0}, SEVERAL),
    "gaussian_process": (ts.GaussianProcessEstimator, WINDOW | {"cardinality": 3}, SINGLE),
    "lstnet": (
        ts.LSTNetEstimator,
        HORIZON
        | {"context_length": 12, "num_series": 3, "skip_size": 2, "ar_window": 3, "channels": 2, "dropout_rate": 0},
        SEVERAL,
    ),
    "mqcnn": (ts.MQCNNEstimator, WINDOW, SINGLE),
    "mqrnn": (ts.MQRNNEstimator, {"freq": "D", "prediction_length": 3}, SINGLE),
    "nbeats": (ts.NBEATSEstimator, WINDOW | {"num_stacks": 2, "widths": [6]}, SINGLE),
    "renewal": (ts.DeepRenewalProcessEstimator, HORIZON | SMALL | {"context_length": 4, "dropout_rate": 0}, SINGLE),
    "tft": (ts.TemporalFusionTransformerEstimator, WINDOW | {"hidden_dim": 8, "dropout_rate": 0}, SINGLE),
    "transformer": (ts.TransformerEstimator, WINDOW | {"model_dim": 8, "num_heads": 2, "dropout_rate": 0}, SINGLE),
    "wavenet": (ts.WaveNetEstimator, DAILY | {"cardinality": [3], "num_bins": 16, "dilation_depth": 2}, SINGLE),
}


@mx.init.register
class Waves(mx.init.Initializer):
    """The same weights on either library."""

    def _init_weight(self, name, array):
        array[:] = normal(*array.shape) / np.sqrt(array.size)


def trainer(**settings):
    return ts.Trainer(epochs=2, num_batches_per_epoch=2, init=Waves(), **settings)


@PROGRAMS.each(
    {name: row for name, row in ESTIMATORS.items() if name not in ("deepar_zoneout", "hierarchical", "wavenet")}
)
def loss_of(folder, row):
    """Two that are left out draw random numbers in their loss, and MXNet cannot read the gradients of WaveNet."""
    make, settings, data = row
    estimator = make(**settings)
    loader = estimator.create_training_data_loader(estimator.create_transformation().apply(data))
    net, batch = estimator.create_training_network(), next(iter(loader))
    inputs = [batch[name] for name in get_hybrid_forward_input_names(type(net)) if name in batch]
    return both_ways(net, lambda: net(*inputs))


@PROGRAMS.each(ESTIMATORS)
def forecast_of(folder, row):
    """Most forecasts are random samples, so this compares their shape."""
    make, settings, data = row
    make(**settings, trainer=trainer()).train(data).serialize(folder)
    forecast = next(iter(Predictor.deserialize(folder).predict(data)))
    median = forecast.quantile(0.5)
    return median.shape, bool(np.isfinite(median).all())


@PROGRAMS.add
def training_validation_and_export(folder):
    estimator = ts.SimpleFeedForwardEstimator(
        **HORIZON,
        sampling=False,
        trainer=trainer(learning_rate=0.01, callbacks=[ModelIterationAveraging(Alpha_Suffix(2, alpha=0.5))]),
    )
    predictor = estimator.train(SINGLE, SINGLE)
    predictor.as_symbol_block_predictor(dataset=SINGLE).serialize(folder)
    return [next(iter(each.predict(SINGLE))).mean for each in (predictor, Predictor.deserialize(folder))]


@PROGRAMS.add
def exported_recurrent_predictor(folder):
    predictor = ts.DeepAREstimator(**WINDOW, **SMALL, trainer=trainer()).train(SINGLE)
    predictor.as_symbol_block_predictor(dataset=SINGLE).serialize(folder)
    return next(iter(Predictor.deserialize(folder).predict(SINGLE))).samples.shape


REAL, COUNTS, VECTORS = normal(2, 3), ids(4, 2, 3), normal(2, 3, 3)
SHARES = REAL.sigmoid()
# An output layer, and values that its distribution can give.
DISTRIBUTIONS = {
    "gaussian": (laws.GaussianOutput(), REAL),
    "student": (laws.StudentTOutput(), REAL),
    "laplace": (laws.LaplaceOutput(), REAL),
    "uniform": (laws.UniformOutput(), REAL),
    "gamma": (laws.GammaOutput(), SHARES),
    "beta": (laws.BetaOutput(), SHARES),
    "inflated_beta": (laws.ZeroAndOneInflatedBetaOutput(), REAL.clip(0, 1)),
    "pareto": (laws.GenParetoOutput(), SHARES),
    "poisson": (laws.PoissonOutput(), COUNTS),
    "negative_binomial": (laws.NegativeBinomialOutput(), COUNTS),
    "inflated_poisson": (laws.ZeroInflatedPoissonOutput(), COUNTS),
    "binned": (laws.BinnedOutput(nd.array([-1, 0, 1, 2])), REAL),
    "piecewise": (laws.PiecewiseLinearOutput(3), REAL),
    "fixed_knots": (laws.FixedKnotsPiecewiseLinearOutput([0.3, 0.6]), REAL),
    "spline": (laws.ISQFOutput(2, [0.1, 0.5, 0.9]), REAL),
    "mixture": (laws.MixtureDistributionOutput([laws.GaussianOutput(), laws.LaplaceOutput()]), REAL),
    "missing": (laws.NanMixtureOutput(laws.GaussianOutput()), REAL.log()),
    "box_cox": (
        laws.TransformedDistributionOutput(laws.GaussianOutput(), [laws.InverseBoxCoxTransformOutput()]),
        SHARES,
    ),
    "multivariate": (laws.MultivariateGaussianOutput(3), VECTORS),
    "low_rank": (laws.LowrankMultivariateGaussianOutput(3, 2), VECTORS),
    "dirichlet": (laws.DirichletOutput(3), VECTORS.softmax()),
    "dirichlet_multinomial": (laws.DirichletMultinomialOutput(3, 4), nd.array([[[1, 0, 3]] * 3] * 2)),
}


class Likelihood(gluon.HybridBlock):
    def __init__(self, output):
        super().__init__()
        self.output, self.project = output, output.get_args_proj()

    def law(self, features):
        return self.output.distribution(self.project(features))

    def hybrid_forward(self, F, features, values):
        return self.law(features).loss(values)


def offered(function):
    """GluonTS lacks some methods of some distributions, and takes only a vector of features in others."""
    try:
        return function()
    except (NotImplementedError, mx.MXNetError):
        return None


@PROGRAMS.each(DISTRIBUTIONS)
def distribution(folder, row):
    (output, values), features = row, normal(2, 3, 4)
    net = Likelihood(output)
    fill(net, lambda: net(features, values))
    law = net.law(features)
    samples = law.sample(5)
    facts = lambda: law.mean, lambda: law.stddev, lambda: law.cdf(values), lambda: law.quantile(nd.array([0.2, 0.7]))
    return samples.shape, samples.dtype, list(map(offered, facts)), both_ways(net, lambda: net(features, values))

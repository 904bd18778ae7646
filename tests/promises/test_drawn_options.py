"""What the manual promises, on mixed tables and sets of options that are drawn from a seed.

Most faults lie where two features meet. A new option belongs in `draw_options`, and a new kind of
column in `draw_table`.
"""

import datetime
import pickle
from dataclasses import dataclass

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from databases import on_duckdb, on_sqlite
from oracles import EXPRESSIONS, SPHERES, assert_nearest, largest_gain, sphere_gains

pytestmark = pytest.mark.filterwarnings("ignore::equiclust.DataWarning")

# On both sides of each count at which the core takes another way.
FEW_CLUSTERS = [1, 2, 3, 5, 8, 17]
MANY_CLUSTERS = [31, 32, 33, 48, 49, 64, 65, 255, 256, 257]
NARROW_TYPES = {"rating": pl.Int8, "share": pl.Float16, "visits": pl.UInt8}
SECRET = "secret"


@dataclass
class Case:
    kind: type
    k: int
    options: dict
    table: pl.DataFrame
    features: list[str]
    weights: str | None

    def fit(self, table=None, **more):
        model = self.kind(self.k, **self.options, **more)
        table = self.table if table is None else table
        return model.fit(table, features=self.features, id="name", sample_weight=self.weights)


def draw_table(rng, rows, takes_text):
    common = rng.integers(3, size=rows).astype(str)
    once = [f"{SECRET} street {row}" for row in range(rows)]
    columns = {
        "rating": rng.choice(5, rows, p=rng.dirichlet(np.full(5, 2))) + 1,
        "flag": rng.random(rows) < rng.uniform(0.05, 0.6),
        "count": rng.poisson(rng.lognormal(0, 1.5, rows)),
        "score": rng.integers(0, 11, rows),
        "share": rng.random(rows).round(2).astype(np.float32),
    }
    if takes_text:
        days = rng.integers(900, size=rows) * datetime.timedelta(1) + datetime.date(2024, 1, 1)
        columns["plan"] = rng.choice(["basic", "Plus", "o'clock"], rows, p=[0.7, 0.25, 0.05])
        columns["day"] = list(days)
    if takes_text and rows >= 400:
        columns["home"] = np.where(np.arange(rows) % 5 == 0, once, np.char.add("town ", common))
    table = pl.DataFrame({name: v for name, v in columns.items() if rng.random() < 0.7})
    table = table.with_columns(spend=rng.lognormal(3, 1, rows).round(rng.choice([0, 2])))
    table = table.with_columns(visits=rng.integers(40, size=rows))

    def some(most):
        return pl.Series(rng.random(rows) < rng.choice([0, most]))

    numbers = pl.selectors.numeric() | pl.selectors.boolean()
    zeros = some(0.05)
    for name, dtype in table.select(numbers).schema.items():
        table = table.with_columns(pl.when(~zeros).then(name).otherwise(pl.lit(0).cast(dtype)))
    if rng.random() < 0.5:
        table = table.with_columns(pl.when(~some(0.15)).then(name) for name in table.columns)
    return pl.concat([table, table.drop("home", strict=False).filter(some(0.3))], how="diagonal")


def draw_options(rng, kind):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    options = {
        "scale": pick(None, "auto", "auto", "auto", "standard", "robust", "log", *SPHERES),
        "missing": pick("partial", "partial", "skip"),
        "random_state": int(rng.integers(100)),
    }
    if options["scale"] not in SPHERES:
        options["feature_weights"] = pick(None, {"spend": 3})
    if kind is ec.NashKMeans:
        return options | pick({}, {}, {}, {"tol": 1e-3}, {"effort": 0}, {"n_init": 2})
    if kind is ec.FuzzyCMeans:
        return options | {"n_init": 1, "tol": 1e-4}
    if kind is ec.KMedoids:
        return options | {"n_init": 2}
    real_rows = {"real_rows": pick(False, True)} if kind is ec.Archetypes else {}
    return options | {"n_init": 2, "trim": pick(0, 0.02)} | real_rows


def draw_case(seed):
    rng = np.random.default_rng(seed)
    kind = [ec.NashKMeans, *EXPRESSIONS, ec.NashKMeans][seed % 7]
    takes_many = kind not in (ec.Archetypes, ec.FuzzyCMeans)
    k = int(rng.choice(FEW_CLUSTERS + MANY_CLUSTERS if takes_many else FEW_CLUSTERS[:5]))
    options = draw_options(rng, kind)
    rows = 6 * k + int(rng.choice([40, 400, 2100]))
    table = draw_table(rng, rows, takes_text=options["scale"] not in (None, *SPHERES))
    features = table.columns
    if seed % 4 == 0:
        table = table.cast({name: NARROW_TYPES[name] for name in features if name in NARROW_TYPES})
    weights = [None, rng.integers(4, size=len(table)), rng.lognormal(size=len(table))][seed % 3]
    table = table.with_columns(
        name=pl.format(f"{SECRET} person {{}}.", pl.int_range(pl.len())),
        w=np.ones(len(table)) if weights is None else weights,
    )
    if kind is ec.NashKMeans and 1 < k < 9 and rng.random() < 0.3:
        options |= {"min_share": 0.4 / k, "missing": "skip"}
    return Case(kind, k, options, table, features, None if weights is None else "w")


@pytest.fixture(scope="module", params=range(70))
def fitted(request):
    case = draw_case(request.param)
    return case, case.fit()


def test_every_way_to_a_label_agrees(fitted, tmp_path):
    case, model = fitted
    table, labels = case.table, model.labels_.to_list()
    model.save(tmp_path / "model")
    assert model.predict(table).to_list() == labels
    assert table.select(model.predict_expr()).to_series().to_list() == labels
    assert ec.load(tmp_path / "model").predict(table).to_list() == labels
    assert pickle.loads(pickle.dumps(model)).predict(table).to_list() == labels
    expression = EXPRESSIONS[case.kind](case.features, case.k, weights=case.weights, **case.options)
    assert table.select(expression).to_series().to_list() == labels
    if case.kind is not ec.Archetypes:
        some = table[:300].cast({pl.Float16: pl.Float32})  # DuckDB has no half floats.
        assert on_duckdb(model.to_sql("duckdb"), some) == labels[:300]
        assert on_sqlite(model.to_sql("sqlite"), some) == labels[:300]


def test_the_nearest_prototypes_are_those_of_transform(fitted):
    case, model = fitted
    some = case.table[:300]
    renamed = some.select(case.features).rename(lambda name: f"new {name}")
    for n in {min(case.k, 3), case.k}:
        distances, clusters = model.nearest(some, n)
        assert_nearest((distances, clusters), model.transform(some).to_numpy(), n)
        expression = model.predict_expr("nearest", n=n, features=renamed.columns)
        found = renamed.select(expression.struct.unnest())
        labelled = clusters[:, 0] >= 0
        assert found["clusters"].is_not_null().to_list() == labelled.tolist()
        assert found["clusters"].drop_nulls().to_list() == clusters[labelled].tolist()
        assert found["distances"].drop_nulls().to_list() == distances[labelled].tolist()
    if case.kind is not ec.Archetypes and "min_share" not in case.options:
        assert clusters[:, 0].tolist() == model.labels_[:300].cast(int).fill_null(-1).to_list()


def test_row_order_and_threads_change_nothing(fitted):
    case, model = fitted
    again = case.fit(case.table.reverse(), n_threads=1)
    assert again.labels_.reverse().equals(model.labels_)
    assert again.inertia_ == model.inertia_


def test_narrow_types_give_the_model_of_wide_ones(fitted):
    case, model = fitted
    if case.table.schema["visits"] != pl.UInt8:
        return
    again = case.fit(
        case.table.cast({pl.Int8: pl.Int64, pl.UInt8: pl.Int64, pl.Float16: pl.Float64})
    )
    assert again.labels_.equals(model.labels_)
    assert again.inertia_ == model.inertia_


def test_sizes_shares_and_inertia_match_the_labels(fitted):
    case, model = fitted
    counted = case.table.with_columns(model.labels_).drop_nulls("cluster").filter(pl.col("w") > 0)
    sizes = np.bincount(counted["cluster"], minlength=case.k)
    weights = np.bincount(counted["cluster"], counted["w"], minlength=case.k)
    assert model.prototypes_["cluster_size"].to_list() == sizes.tolist()
    np.testing.assert_allclose(model.prototypes_["cluster_share"], weights / weights.sum())
    assert np.all(np.diff(weights) <= 1e-9)
    assert sizes.all() or case.kind is ec.Archetypes
    assert weights.min() >= case.options.get("min_share", 0) * weights.sum() * (1 - 1e-9)
    assert -model.score(counted, sample_weight="w") == pytest.approx(model.inertia_)


def test_no_row_gains_by_moving(fitted):
    case, model = fitted
    if case.kind is not ec.NashKMeans or {"tol", "min_share"} & case.options.keys():
        return
    counted = case.table.with_columns(model.labels_).drop_nulls("cluster").filter(pl.col("w") > 0)
    values = model._fitted.layout.matrix(counted)
    X = model._fitted.core.scaled(values.ravel()).reshape(values.shape)
    labels, weights = counted["cluster"].to_numpy(), counted["w"].cast(float).to_numpy()
    if model.scale in SPHERES:
        X += model._fitted.space.origin
        pull = np.linalg.norm(X, axis=1) > 0.5
        gain = sphere_gains(X[pull], labels[pull], case.k, weights[pull]).max()
    else:
        gain = largest_gain(X, labels, case.k, weights)
    assert model.converged_
    assert gain <= 1e-10 * max(model.inertia_, 1)


def test_nothing_of_a_row_is_stored_unless_it_is_a_prototype(fitted, tmp_path):
    case, model = fitted
    model.save(tmp_path / "model")
    shown = [model.prototypes_, getattr(model, "components_", pl.DataFrame())]
    allowed = sum(str(value).count(SECRET) for t in shown for row in t.rows() for value in row)
    assert (tmp_path / "model").read_bytes().count(SECRET.encode()) <= allowed
    assert pickle.dumps(model).count(SECRET.encode()) <= allowed
    if case.kind is not ec.Archetypes:
        assert SECRET not in model.to_sql()
    if case.k <= 8:
        model.report(case.table, tmp_path / "report.html")
        assert SECRET not in (tmp_path / "report.html").read_text(encoding="utf-8")

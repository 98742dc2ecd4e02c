"""A credit model on raw columns: fills, clips, buckets, thresholds, tables and hashed ids."""

import numpy as np
from onnx import TensorProto

from mutation.graphs import Graph, Subject, fit_values

COLUMNS = ("age", "income", "debt_ratio", "late_payments", "months", "score")
WIDTH = 6


def build(seed: int, variant: bool = False) -> Subject:
    """The variant has larger tables, other bounds, ids of ten digits, and a norm in its network."""
    rng = np.random.default_rng(seed)
    regions, buckets, ids = (300, 1009, 2 * 10**9) if variant else (60, 211, 10**8)
    edges = [21.0, 30, 40, 55, 70] if variant else [25.0, 35, 50, 65]
    popularity = 1 / (np.arange(regions) + 5)

    def draw(rng, rows):
        score = np.round(rng.normal(680, 70, rows).clip(300, 850))
        columns = [
            np.round(18 + rng.gamma(4, 6.5, rows)),
            np.round(rng.lognormal(10.7, 0.7, rows), -2),
            np.round(rng.gamma(2, 0.2, rows), 2),
            rng.poisson(0.8, rows),
            rng.integers(0, 240, rows),
            np.where(rng.random(rows) < 0.04, -1, score),
        ]
        return {
            "numbers": np.stack(columns, 1).astype("f4"),
            "region": rng.choice(regions, rows, p=popularity / popularity.sum()),
            "product": rng.choice(5, rows, p=[0.5, 0.25, 0.15, 0.08, 0.02]),
            "merchant_id": rng.integers(ids // 10, ids, rows),
        }

    single = dict.fromkeys(["region", "product", "merchant_id"], ("batch",))
    g = Graph(rng, draw(rng, 2000), numbers=["batch", len(COLUMNS)], **single)
    for at, name in enumerate(COLUMNS):
        g.add(name, "Gather", "numbers", [at], axis=1)
    income = g.add("income_clip", "Clip", "income", 10000.0, 150000.0 if variant else 200000.0)
    columns = [
        "age",
        g.add("log_income", "Log", income),
        g.add("debt_clip", "Clip", "debt_ratio", 0.0, 1.25 if variant else 1.0),
        g.add("log_late", "Log", g.add("late_plus_one", "Add", "late_payments", 1.0)),
        "months",
        g.add("score_fill", "Where", g.add("missing", "Equal", "score", -1.0), 680.0, "score"),
    ]
    seen = g.values(g.add("columns", "Concat", *columns, axis=1))
    x = g.add("spread", "Div", g.add("centre", "Sub", "columns", seen.mean(0)), seen.std(0))
    x = g.add("standard", "Clip", x, -3.0, 3.0)
    rules = [
        g.add("often_late", "GreaterOrEqual", "late_payments", 2.0 if variant else 3.0),
        g.add("new_customer", "Less", "months", 6.0 if variant else 12.0),
        g.add("high_income", "Greater", "income", 120000.0 if variant else 100000.0),
        g.add("prime", "GreaterOrEqual", "score", 740.0 if variant else 720.0),
        "missing",
    ]
    flags = g.add("flags", "Cast", g.add("rules", "Concat", *rules, axis=1), to=TensorProto.FLOAT)
    passed = g.add("age_edges", "GreaterOrEqual", "age", edges)
    passed = g.add("edges_passed", "Cast", passed, to=TensorProto.INT64)
    bucket = g.add("age_bucket", "ReduceSum", passed, [1], keepdims=0)
    hashed = g.add("hash", "Mod", "merchant_id", buckets)
    tables = [
        g.add("age_table", "Gather", 0.6 * g.random(len(edges) + 1, WIDTH), bucket),
        g.add("region_table", "Gather", 0.6 * g.random(regions, WIDTH), "region"),
        g.add("product_table", "Gather", 0.6 * g.random(5, WIDTH), "product"),
        g.add("merchant_table", "Gather", 0.4 * g.random(buckets, WIDTH), hashed),
    ]
    seen = g.values(g.add("features", "Concat", x, flags, *tables, axis=1))
    x = g.dense("first", "features", seen.shape[1], 64, gain=1.5)
    if variant:
        x = g.add("norm", "LayerNormalization", x, *g.gains_and_shifts(64), epsilon=1e-3)
    x = g.add("first_act", "Elu" if variant else "Relu", x)
    x = g.add("second_act", "Relu", g.dense("second", x, 64, 64, gain=1.5))
    hidden, truth = g.values(x), seen @ g.random(seen.shape[1], 2, fan_in=12)
    truth -= truth.mean(0)
    risk = g.linear("risk_head", x, *fit_values(hidden, 2.5 * truth[:, :1] - 2))
    g.add("risk", "Sigmoid", risk)
    limit = g.linear("limit_head", x, *fit_values(hidden, 2500 * truth[:, 1:] + 6000))
    g.add("credit_limit", "Clip", limit, 500.0, 12000.0)
    model = g.finish(risk=("f4", ["batch", 1]), credit_limit=("f4", ["batch", 1]))
    return Subject(model, draw, decide=lambda outputs: outputs["risk"] > 0.5)

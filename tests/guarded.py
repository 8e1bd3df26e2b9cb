"""Small classifiers to guard, and their data."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def overlapping(rows, seed=0):
    """Three classes in the first three columns, of which four in five can be told. The last two
    columns are noise."""
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=rows)
    return random.normal(size=(rows, 5)) + 1.8 * np.eye(5)[labels], labels


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": random.normal(50, 10, rows).round(2),
            "debt": random.normal(20, 5, rows).round(2),
            "age": random.integers(20, 70, rows),
            "home": random.choice(["own", "rent", "other"], rows),
        }
    )
    lean = (frame.debt - 20) / 3 - (frame.income - 50) / 5 + (frame.home == "rent")
    return frame.assign(outcome=np.where(lean + random.logistic(size=rows) > 0, "late", "paid"))


def loan_pipeline(rows, unknown_homes="ignore"):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown_homes), ["home"]), remainder=StandardScaler()
    )
    pipeline = make_pipeline(columns, LogisticRegression())
    return pipeline.fit(rows.drop(columns="outcome"), rows.outcome)


def with_outputs(rows, pipeline):
    late, paid = pipeline.predict_proba(rows).T
    return rows.assign(p_late=late, p_paid=paid)


class FixedRule:
    """The same in every version of every library, for the stored fixtures."""

    classes_ = ("late", "paid")

    def predict_proba(self, rows):
        late = 1 / (1 + np.exp((rows.income - 50) / 5 - (rows.debt - 20) / 3))
        return np.column_stack([late, 1 - late])

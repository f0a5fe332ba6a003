"""A plain text classifier on the same folds. If it beats the language model, the user should know."""

from collections.abc import Sequence

import numpy as np

from playground.analysis.audit.answers import FieldColumn, share_right
from playground.analysis.audit.report import Share
from playground.analysis.audit.verdicts import FEWEST
from playground.analysis.cases.scoring import alternatives, as_text
from playground.formats.examples import character_tfidf

_INVERSE_PENALTY = 10  # scikit-learn's default of 1 underfits a hundred short texts


def yardstick(column: FieldColumn, folds: Sequence[int]) -> Share | None:
    """TF-IDF and logistic regression, for a closed field."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    places = [n for n, case in enumerate(column.cases) if column.name in case.expected]
    accepted = [list(map(as_text, alternatives(column.cases[n].expected[column.name]))) for n in places]
    texts = np.array([column.cases[n].input for n in places], dtype=object)
    labels, own_folds = np.array([one[0] for one in accepted], dtype=object), np.array(folds)[places]
    if not column.options or len(set(texts)) < FEWEST or len(set(labels)) < 2 or len(set(own_folds)) < 2:
        return None
    predicted = labels.copy()
    for fold in set(own_folds):
        test, train = own_folds == fold, own_folds != fold
        if len(set(labels[train])) == 1:
            predicted[test] = labels[train][0]
        else:
            classifier = make_pipeline(character_tfidf(), LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000))
            predicted[test] = classifier.fit(texts[train], labels[train]).predict(texts[test])
    marks = [label in own for label, own in zip(predicted, accepted, strict=True)]
    return share_right(marks, [column.cases[n] for n in places])

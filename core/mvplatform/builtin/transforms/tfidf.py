"""Free text as weighted counts of words."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from mvplatform import Fitted, TextTransform, View
from mvplatform.data import WORD


class Tfidf(TextTransform):
    """Turns free text into a sparse view of its words and pairs of words, by scikit-learn's TF-IDF.

    A term's weight is (1 + log count) times its inverse document frequency. Each text is scaled to
    length 1, and so is the sum of a row's texts, so a short title weighs as much as a long review.
    The saved model keeps the terms of the training rows, and not their texts.
    """

    name = "tfidf"

    class Settings(TextTransform.Settings):
        words: PositiveInt = Field(
            2, le=4, description="The largest number of consecutive words that form a term."
        )
        min_rows: PositiveInt = Field(
            2, description="The number of training rows in which a term must occur to be kept."
        )
        max_terms: PositiveInt = Field(
            50_000, description="The largest number of terms to keep. The most frequent are kept."
        )

    def learn(self, view: View) -> Fitted:
        limits = {"min_df": self.settings.min_rows, "max_features": self.settings.max_terms}
        try:
            vectorizer = self._vectorizer(**limits).fit(self.joined(view))
        except ValueError:  # No term recurs.
            return {"terms": []}
        return {"terms": vectorizer.get_feature_names_out().tolist(), "idf": vectorizer.idf_}

    def encode(self, view: View, fitted: Fitted) -> View:
        from sklearn.preprocessing import normalize

        terms = tuple(fitted["terms"])
        values = sparse.csr_array((len(view.rows), max(1, len(terms))), dtype=np.float32)
        if terms and len(view.rows):
            vectorizer = self._vectorizer(vocabulary=terms)
            vectorizer.idf_ = fitted["idf"]
            values = sparse.csr_array(normalize(sum(map(vectorizer.transform, view.values.T))))
        return replace(view, values=values, columns=terms or None)

    def _vectorizer(self, **options: Any) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer(
            token_pattern=WORD,
            ngram_range=(1, self.settings.words),
            sublinear_tf=True,
            dtype=np.float32,
            **options,
        )

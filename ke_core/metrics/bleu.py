"""Corpus BLEU as Moses' multi-bleu.perl computes it: whitespace tokens and no smoothing."""

import numpy as np

from ke_core.metrics.score import Score, bootstrap

ORDER = 4


def bleu(predictions: list[list[str]], references: list[list[str]], order: int = ORDER) -> Score:
    from sacrebleu.metrics import BLEU  # It takes half a second, which every command would wait for.

    metric = BLEU(tokenize="none", smooth_method="none", force=True, max_ngram_order=order)
    by_dialogue = (
        metric.corpus_score(predicted, [wanted]) for predicted, wanted in zip(predictions, references, strict=True)
    )
    counts = [[*found.counts, *found.totals, found.sys_len, found.ref_len] for found in by_dialogue]
    return bootstrap("bleu", counts, f"sacrebleu|{metric.get_signature()}", _from_totals)


def _from_totals(totals: np.ndarray) -> float:
    from sacrebleu.metrics import BLEU

    *counts, predicted, wanted = totals.astype(int).tolist()
    order = len(counts) // 2
    return BLEU.compute_bleu(counts[:order], counts[order:], predicted, wanted, "none", max_ngram_order=order).score

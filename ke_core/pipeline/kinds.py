"""Which kind of model a recipe makes."""

from ke_core.base.settings import Recipe
from ke_core.corpora.source import spec_of
from ke_core.pipeline.finetuned import AdaptedToEachKB, Finetuned
from ke_core.pipeline.imprinted import Imprinted, ImprintedForEachKB
from ke_core.pipeline.kind import ModelKind
from ke_core.pipeline.recommender import Recommending

KINDS: dict[str, ModelKind] = {"ke": Finetuned(), "imprint": Imprinted(), "recommend": Recommending()}
FOR_OWN_KBS: dict[str, ModelKind] = {"ke": AdaptedToEachKB(), "imprint": ImprintedForEachKB()}


def kind_of(corpus: str, recipe: Recipe) -> ModelKind:
    return (FOR_OWN_KBS if spec_of(corpus).has_own_kbs else KINDS)[recipe.kind]

"""Named, typed, validated settings. Each group belongs to one step, whose cache key it enters."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
)

FROM_JSON = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)
FROM_COMMAS = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
ModelKindName = Literal["ke", "imprint", "recommend"]
FINE_TUNING = ("generate.", "model.", "train.", "polish.", "update.", "adapt.")
UNREAD = {"ke": ("imprint.", "recommend."), "imprint": (*FINE_TUNING, "recommend."), "recommend": ("imprint.",)}
"""The groups of settings that each kind of model passes over."""
ColumnKind = Literal["name", "category", "yes_no", "amount", "date", "list", "code", "text"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class KBSettings(Settings):
    tables: Annotated[list[str] | None, FROM_COMMAS] = None
    """The tables and views to read, of a database, a folder or a workbook. A database of several needs it."""
    name_column: str | None = None
    """The column that names a row. Default: guessed."""
    fact_columns: Annotated[list[str] | None, FROM_COMMAS] = None
    """The columns to publish. Default: all but ids, those that seem private, and those that are new in an update."""
    hidden_rows: bool = False
    """Publish the rows that are marked as hidden, drafts or archived too."""
    labels: Annotated[dict[str, str], FROM_JSON] = {}
    """What people call a column, where that is not its header."""
    kinds: Annotated[dict[str, ColumnKind], FROM_JSON] = {}
    """A column's kind, where the guess from its cells is wrong."""
    test_rows: bool = True
    """Take in the KB rows that a corpus's test dialogues come with, as bAbI's OOV file does."""
    graph: bool = False
    """The file holds triples, as `--graph` says."""
    subgraph_nodes: int | None = Field(default=None, ge=2)
    """Fine-tune on only this many of a graph's nodes: those that dialogues name most, and their neighbours."""
    subgraph_around: Literal["train", "test"] = "train"
    """The split of those dialogues. The paper's choice is `test`."""
    as_input: bool = False
    """The model reads each dialogue's part of the KB. `method=kb_input` sets it."""


class GenerateSettings(Settings):
    templates: int | None = Field(default=None, ge=0)
    """Keep only so many of each table's templates from example dialogues. Default: all."""
    dialogues_per_row: int = Field(default=52, ge=0)
    """KE dialogues filled from the example dialogues' and the written templates, for each KB row or node."""
    dialogues: int | None = Field(default=None, ge=0)
    """Their number in all, in place of `dialogues_per_row`."""
    variants: int = Field(default=8, ge=0)
    """Rewordings of each example's template, which share its dialogues."""
    familiar_share: float = Field(default=0.6, ge=0, le=1)
    """The share of those that favours the values and rows common in the examples. The rest is spread evenly."""
    max_repeats: int = Field(default=12, ge=1)
    """How often a written template repeats a result, where it has too few to fill its share."""
    drills_per_fact: int = Field(default=18, ge=0)
    """How often the built-in wordings ask for each fact."""
    searches_per_fact: int = Field(default=2, ge=0)
    """How often the built-in wordings find a row by each value, in columns that no example searches by."""
    refusals_per_row: int = Field(default=8, ge=0)
    """Questions about names outside the KB, for each row. With 0, empty cells are not taught either."""
    max_dialogues: int = Field(default=2_000_000, ge=1)
    """All kinds shrink in proportion to stay within this number."""
    sampled_tables: Annotated[dict[str, NonNegativeInt], FROM_JSON] = {}
    """Tables too large to learn, each with the number of rows to budget for. They get no built-in wordings."""
    hub_degree: int = Field(default=100, ge=1)
    """A node with more edges is a hub. Sharing one does not explain why a dialogue names two nodes."""


class ModelSettings(Settings):
    base: str = "distilbert/distilgpt2"
    """A Hugging Face causal LM, by name or folder, or an untrained one: `scratch`, `scratch-llama`, `scratch-gpt2`."""
    lowercase: bool = False
    """Learn the replies in lower case. What the user types is always read in lower case."""
    trim_vocabulary: bool = True
    """Train an output layer of only the tokens in the training replies. The model writes no others."""
    name_tokens: bool = True
    """A token for each name of several words. Turn it off if users shorten or misspell names."""
    spell_out: str | None = None
    """A regular expression for codes that replies must copy, such as references. Each character is a token."""
    dropout: bool = False
    """Keep the base model's dropout."""


class TrainSettings(Settings):
    tokens: int | None = Field(default=None, ge=1)
    """The token budget. Default: what `passes` and `real_share` come to."""
    passes: float = Field(default=1, gt=0)
    """Passes over the generated dialogues, where no token budget is set."""
    real_share: float = Field(default=0.22, ge=0, lt=1)
    """Real dialogues are repeated until they make up this share of the tokens."""
    max_real_passes: float = Field(default=6, gt=0)
    """No real dialogue is repeated more often than this."""
    real_lateness: float = Field(default=0.5, ge=0)
    """How strongly real dialogues gather toward the end of training. 0 spreads them evenly."""
    chain_share: float = Field(default=0.8, ge=0, le=1)
    """The share of self-contained KE dialogues that follow on from another, to teach changes of subject."""
    steering_rounds: int = Field(default=4, ge=0, le=100)
    """How often training pauses to ask for every fact, and turns the next drills toward the missed ones."""
    batch_tokens: int = Field(default=1024, ge=1)
    """Tokens in one optimiser step, over all processes."""
    batch_replies: int | None = Field(default=None, ge=1)
    """Replies in one step on average, in place of `batch_tokens`."""
    min_steps: int = Field(default=400, ge=1)
    """A small budget is cut into smaller steps, to make about this many."""
    micro_batch_tokens: int = Field(default=2048, ge=1)
    """Tokens in one forward pass. Lower it to save memory."""
    learning_rate: float = Field(default=7e-4, gt=0)
    """AdamW's peak rate."""
    momentum: float = Field(default=0.5, ge=0, lt=1)
    """AdamW's first beta. Facts stick sooner with less than the usual 0.9."""
    warmup_share: float = Field(default=0.03, ge=0, le=1)
    """The share of steps over which the rate rises."""
    decay_share: float = Field(default=0.7, gt=0, le=1)
    """The share of steps, at the end, over which the rate falls to zero."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 where the hardware has it."""


class TuningSettings(Settings):
    """Of a short further training. Those that `train` has too mean the same."""

    lora_rank: int = Field(default=0, ge=0)
    """Train LoRA matrices of this rank, which want a higher rate. 0 trains the weights themselves."""
    top_layers: int = Field(default=0, ge=0)
    """Without LoRA, train only the output layer and the feed-forward parts of this many top layers. 0 trains all."""
    wording_weight: float = Field(default=1, gt=0, le=1)
    """What the wording of a reply counts in the loss, beside the choice among the KB's names and values."""
    learning_rate: float = Field(default=2e-4, gt=0)
    batch_tokens: int = Field(default=256, ge=1)
    precision: Literal["auto", "bf16", "fp32"] = "auto"


class PolishSettings(TuningSettings):
    dialogues: int = Field(default=0, ge=0)
    """Real dialogues in a last, short pass after training, beside as many KE dialogues. 0 skips the pass."""
    direct_share: float = Field(default=0.75, ge=0, le=1)
    """The share of replies before a dialogue's first offer that this pass leaves out."""
    unsaid_only: bool = False
    """The pass has no real dialogues, and only KE dialogues whose replies say a name or value that no real one does."""


class UpdateSettings(TuningSettings):
    batch_tokens: int = Field(default=512, ge=1)
    min_steps: int = Field(default=60, ge=1)
    steering_rounds: int = Field(default=4, ge=0, le=100)
    drills_per_fact: int = Field(default=10, ge=1)
    """How often the built-in wordings ask for each changed cell."""
    drills_per_removed_row: int = Field(default=48, ge=0)
    """How often they ask about a removed row, which the model learns not to know."""
    dialogues_per_row: int = Field(default=1, ge=0)
    """KE dialogues from the examples' templates whose answers changed, for each row that did."""
    replay: float = Field(default=1.25, ge=0)
    """KE dialogues about the whole KB, for each one about a change."""
    min_replay: int = Field(default=300, ge=1)
    """The fewest of those."""
    max_share: float = Field(default=0.3, ge=0, le=1)
    """Where a larger share of the facts changed, the model is trained from its base again."""


class AdaptSettings(TuningSettings):
    """For a corpus whose dialogues each bring their own KB."""

    top_layers: int = Field(default=3, ge=0)
    wording_weight: float = Field(default=0.2, gt=0, le=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    batch_tokens: int = Field(default=128, ge=1)
    tokens: int = Field(default=5000, ge=0)
    """The token budget for any KB."""
    tokens_per_fact: int = Field(default=64, ge=1)
    """What each of its facts adds to that."""
    table_shares: Annotated[dict[str, NonNegativeFloat], FROM_JSON] = {}
    """For a kind of KB that gains little from more, the share of that budget which it gets. 0 skips it."""
    templates: int = Field(default=128, ge=1)
    """How many templates are drawn for a KB."""
    dense_share: float = Field(default=1, gt=0, le=1)
    """They are drawn from this share of the templates: those that state most facts for their length."""
    passes: float | None = Field(default=None, gt=0)
    """Passes over the KB's dialogues, which the budget then only sizes."""
    batch_replies: int | None = Field(default=None, ge=1)
    chain_share: float = Field(default=0.8, ge=0, le=1)
    momentum: float = Field(default=0.5, ge=0, lt=1)
    warmup_share: float = Field(default=0.03, ge=0, le=1)
    decay_share: float = Field(default=0.7, gt=0, le=1)


Words = Annotated[str, Field(min_length=1)]
Decline = Literal["name", "fact", "search", "subject", "person", "booking"]
TO_A_PERSON = "(a person)"
"""In place of an answer, it stands for the words by which a customer is handed over."""


class OwnWords(Settings):
    """All the settings that the model of your own KB has."""

    synonyms: Annotated[dict[str, list[str]], FROM_JSON] = {}
    """Other words for a name, a value or a column, such as `{"herbal": ["tisane"]}`."""
    declines: Annotated[dict[Decline, Words], FROM_JSON] = {}
    """Its words for an unknown `name`, a lacking `fact`, a vague `search` and another `subject`,
    and for whoever wants a `person` or a `booking`."""
    phrases: Annotated[dict[str, Words], FROM_JSON] = {}
    """What a column says of a row, such as `{"berths": "has room for {}"}`."""
    fixed_words: Annotated[dict[Words, Words], FROM_JSON] = {}
    """Words, each with the column, value or row that it means. A registered model takes them from its fixes."""
    fixed_answers: Annotated[dict[Words, Words], FROM_JSON] = {}
    """Questions, each with its answer or with the FAQ's question that has it. They come from its fixes too."""


class CorpusWords(OwnWords):
    leanings: Annotated[dict[Literal["name", "cell", "wish"], float], FROM_JSON] = {}
    """For a published corpus, the logits that a reply gains for each row's name, other cell or wish that it says."""


class ReaderShape(Settings):
    base: str = "HuggingFaceTB/SmolLM2-135M"
    """The Hugging Face model whose word vectors the reader uses, by name or folder, or `scratch` for random ones."""
    width: int = Field(default=160, ge=32, le=512, multiple_of=32)
    """Of the reader. With another base, width or number of layers, a corpus's reader starts untrained."""
    layers: int = Field(default=5, ge=1)
    """Of the reader."""


class ImprintSettings(ReaderShape, CorpusWords):
    """A published corpus teaches the shipped reader its own dialogues."""

    tokens: int | None = Field(default=None, ge=1)
    """The token budget of a published corpus's reader. Default: two million."""
    learning_rate: float = Field(default=3e-3, gt=0)
    recall_share: float = Field(default=0.5, ge=0, le=1)
    """For a published corpus, the weight of missed words beside needless ones. More gives longer replies."""


class LessonSettings(Settings):
    base: str = "HuggingFaceTB/SmolLM2-135M"
    """The Hugging Face model whose word vectors it uses, by name or folder, or `scratch` for random ones."""
    tokens: int = Field(default=22_000_000, ge=1)
    """Of the lessons."""
    people: list[Literal["schema2qa", "wikisql", "clinc150", "banking77"]] = [
        "schema2qa",
        "wikisql",
        "clinc150",
        "banking77",
    ]
    """The corpora of people's requests that it learns from."""


class ReaderSettings(ReaderShape, LessonSettings):
    """How the reader that all tables share is trained."""

    goes_on: bool = False
    """Start from the shipped weights, which is enough after a change to the replies' words."""
    passes: int = Field(default=2, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)
    encoder: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence encoder from which the word vectors for FAQs are distilled. None makes no such vectors."""


class RecommendSettings(Settings):
    """What a recommender has besides `model` and `train`."""

    type_column: str | None = None
    """The column of an entity's type. Default: `type`, `kind` or `category`, else the table's name."""
    encoder: str = "distilbert/distilbert-base-uncased"
    """A Hugging Face encoder of the entities' texts, or `hashed` for a bag of words."""
    entity_tokens: int = Field(default=64, ge=4)
    """How much of an entity's text it reads."""
    width: int = Field(default=256, ge=1)
    """Of an entity's embedding."""
    real_dialogues: int | None = Field(default=None, ge=0)
    """Train on only so many real dialogues. With 0, it learns from the catalogue alone."""
    shortcut_passes: int = Field(default=0, ge=0)
    """Passes of the entity head alone, through a shortcut from the history. They help `respond.ranker=model`."""
    shortcut_learning_rate: float = Field(default=1.5e-3, gt=0)
    """The rate of those passes."""
    later_weight: float = Field(default=0, ge=0)
    """What the entities that a dialogue names later count together, as further targets of the entity head."""
    backward_tokens: int = Field(default=60_000, ge=0)
    """The token budget for adapting the right-to-left decoder to reversed text."""
    backward_history_tokens: int = Field(default=24, ge=0)
    """How much of the history that decoder reads."""


class RespondSettings(Settings):
    """How a trained recommender answers. A change here never retrains it."""

    ranker: Literal["reranker", "model", "popularity", "cooccurrence", "recent"] = "reranker"
    """What ranks the entities. `model` is the paper's entity head."""
    trigger: bool = True
    """Without it, the left-to-right decoder decides when to name an entity."""
    threshold: float = Field(default=0.5, ge=0, le=1)
    """The trigger's probability from which a reply recommends."""
    type_pruning: bool = True
    """Rank the entities of the likeliest type first."""
    facts: bool = True
    """Keep only the sentences that claim nothing, and add facts from the catalogue."""
    decoder: Literal["hopskip", "greedy", "beam", "lookahead"] = "hopskip"
    """What writes a recommendation."""
    beams: int = Field(default=4, ge=2, le=8)
    """The width of both beam searches."""


class LaunchSettings(Settings):
    """Where training runs. A change here never retrains a model."""

    processes: int | None = Field(default=None, ge=1)
    """Training processes on this machine. Default: one for each GPU, or one."""
    accelerate_config: Path | None = None
    """An accelerate configuration file, which then decides machines and processes."""
    checkpoint_steps: int = Field(default=250, ge=1)
    """Steps between checkpoints."""
    work_pool: str | None = None
    """A Prefect work pool whose workers adapt to the test KBs. Default: this process does."""
    concurrency: int = Field(default=2, ge=1)
    """How many KBs are in that pool's hands at once."""
    lost_after_seconds: float = Field(default=120, gt=0)
    """A worker that is silent for this long has lost its KB to another."""


class EvaluateSettings(Settings):
    split: Literal["dev", "test"] = "test"
    """`dev` scores the dev split and audits in the steering wordings: use it while choosing settings."""
    max_reply_tokens: int = Field(default=150, ge=1)
    """A reply is cut off after this many tokens."""
    max_dialogues: int | None = Field(default=None, ge=1)
    """Score only a fixed sample of the split, this large. Dialogues that bring a KB come first."""
    max_audit_facts: int = Field(default=5000, ge=1)
    """Past this many facts, the audit asks a seeded sample. For imprinting it is 300."""
    questions_per_kind: int = Field(default=10, ge=0)
    """Of customers' questions, such as searches and misspelt names."""
    questions: Path | None = None
    """A file of your own questions, as `--questions` gives it."""
    ablations: bool = False
    """Score a recommender without each of its parts too."""


class GateSettings(Settings):
    """What it takes to replace the champion. Tolerances are in points."""

    enabled: bool = True
    """Compare the model and its KB with the champion's before replacing it."""
    tolerance: float = Field(default=1, ge=0)
    """How far `kb_recall` may lie below the champion's, and how much an update may miss or forget."""
    invention_tolerance: float = Field(default=5, ge=0)
    """How far `invented_rate` may lie above."""
    answer_tolerance: float = Field(default=3, ge=0)
    """How far `answer_accuracy` may lie below, and `wrong_rate` or `false_rate` above."""
    dialogue_tolerance: float = Field(default=5, ge=0)
    """How far `held_out_f1`, or a recommender's `held_out_recall`, may lie below."""
    max_replies: int = Field(default=200, ge=1)
    """Of the held-out replies that give KB values, the most that are compared."""
    max_lost_share: float = Field(default=0.2, ge=0, le=1)
    """A KB is taken for truncated if it is smaller than the champion's by more than this share."""
    accept_columns: Annotated[list[str], FROM_COMMAS] = []
    """Columns that may vanish, turn constant, change their kind or change in most rows. `*` is all."""


class Recipe(Settings):
    name: str
    method: Literal["ke", "imprint", "no_ke", "kb_input", "recommend"] = "ke"
    """`imprint` for your own files and the demos, unless a fine-tuning setting or the `paper` recipe is given.
    Else `ke`, or `recommend` for its corpora. `no_ke` and `kb_input` are baselines."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds generation, training and the audit's sample."""
    kb: KBSettings = KBSettings()
    generate: GenerateSettings = GenerateSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    polish: PolishSettings = PolishSettings()
    update: UpdateSettings = UpdateSettings()
    adapt: AdaptSettings = AdaptSettings()
    imprint: ImprintSettings = ImprintSettings()
    recommend: RecommendSettings = RecommendSettings()
    respond: RespondSettings = RespondSettings()
    launch: LaunchSettings = LaunchSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()

    @property
    def kind(self) -> ModelKindName:
        """The kind of model that it makes. A baseline's is like a KE model."""
        return self.method if self.method in ("imprint", "recommend") else "ke"

    @property
    def takes_templates(self) -> bool:
        return self.method in ("ke", "imprint")

    def evaluating(self, **changes: Any) -> Self:
        return self.model_copy(update={"evaluate": self.evaluate.model_copy(update=changes)})

    def flat(self) -> dict[str, Any]:
        """Every setting under the name that `--set` takes."""
        return dict(_flatten(self.model_dump(mode="json", exclude={"name"})))

    def of_weights(self) -> dict[str, Any]:
        """The settings that decide what is learnt."""
        unread = ("launch.", "evaluate.", "gate.", "respond.", *UNREAD[self.kind])
        return {key: value for key, value in self.flat().items() if not key.startswith(unread)}


def _flatten(groups: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for group, settings in groups.items():
        if isinstance(settings, dict):
            yield from ((f"{group}.{field}", value) for field, value in settings.items())
        else:
            yield group, settings

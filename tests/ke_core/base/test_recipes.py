import pytest

from ke_core.base.errors import InputError
from ke_core.base.recipes import RECIPES, make_recipe
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_survives_being_saved(name):
    recipe = make_recipe(name)
    assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


def test_settings_are_typed_from_text():
    overrides = {"seed": "3", "model.dropout": "true", "kb.fact_columns": "a,b", "kb.labels": '{"a": "age"}'}
    flat = make_recipe("cpu", overrides).flat()
    assert [flat[key] for key in overrides] == [3, True, ["a", "b"], {"a": "age"}]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.token": "5"}, "Did you mean 'train.tokens'"),
        ({"learning_rate": "1"}, "Did you mean 'train.learning_rate'"),
        ({"train": "1"}, "Unknown setting 'train'"),
        ({"train.tokens": "many"}, "train.tokens='many'.*integer"),
        ({"train.learning_rate": "nan"}, "finite"),
        ({"kb.labels": "age"}, "kb.labels"),
        ({"launch.accelerate_config": "absent.yaml"}, "absent.yaml: no such file"),
    ],
)
def test_a_wrong_setting_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        make_recipe("cpu", overrides)


@pytest.mark.parametrize(
    ("corpus", "replies", "passes", "precision"),
    [("camrest", 32, 30, "fp32"), ("smd", 32, 30, "fp32"), ("opendialkg", 32, 30, "fp32"), ("multiwoz", 18, 5, "auto")],
)
def test_the_paper_recipe_is_appendix_d(corpus, replies, passes, precision):
    plan = Source(corpus, {}).recipe("paper", {})
    for group in [plan.train, *[plan.adapt] * (corpus == "smd")]:
        assert (group.batch_replies, group.passes, group.precision) == (replies, passes, precision)
        assert (group.learning_rate, group.warmup_share, group.decay_share) == (6.25e-5, 0, 1)
    assert (plan.model.base, plan.evaluate.max_reply_tokens) == ("openai-community/gpt2", 150)
    assert (plan.adapt.top_layers, plan.adapt.lora_rank, plan.polish.dialogues) == (0, 0, 0)

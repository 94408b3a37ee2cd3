from transformers import AutoTokenizer, GPT2Config

from ke_core.base.dialogue import assistant, user
from ke_core.lm.encoding import Encoder
from ke_core.lm.tokenizers import UNKNOWN, of_words


def test_whole_words_are_tokens_also_after_saving(tmp_path):
    of_words([" a table please", " try inn_b_8stars"]).save_pretrained(tmp_path)
    GPT2Config().save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    encoded = Encoder(tokenizer).encode([[user("a sofa"), assistant("try inn_b_8stars")]], 99)
    end = tokenizer.eos_token
    assert tokenizer.convert_ids_to_tokens(encoded.ids) == [end, " a", UNKNOWN, "\n", " try", " inn_b_8stars", end]
    assert tokenizer.decode(encoded.ids[4:6]) == " try inn_b_8stars"

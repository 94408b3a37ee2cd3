"""The files of people's requests that the reader learns from."""

from ke_core.corpora.spec import RemoteFile
from ke_core.models.imprint.lessons import people

SCHEMA2QA = "stanford-oval/schema2qa/06e4219aef4111df3047f79b84d5de9d31568354"
SOURCES = {
    people.SCHEMA2QA[0]: (
        f"{SCHEMA2QA}/restaurants/human-paraphrase.tsv",
        "6e8092b8b132c15c1fe6b96ac56eb9ccd32f55396f59861f6408c87051eb4c42",
    ),
    people.SCHEMA2QA[1]: (
        f"{SCHEMA2QA}/movies/human-paraphrase.tsv",
        "0fe489cae55ed74920a0415aa904f0b76d31ed2ec23356b42d14734ee51faeb4",
    ),
    people.SCHEMA2QA[2]: (
        f"{SCHEMA2QA}/music/human-paraphrase.tsv",
        "ee31534b305ebb413840a641acd8fabfae1c017f7096f63bd4c53e51c945d884",
    ),
    people.WIKISQL: (
        "jkkummerfeld/text2sql-data/5050bad2309a93636ea4788d3660c9202bf11e0e/data/wikisql.json.bz2",
        "f63b68f12c3ffe810d986347e03f3858d00cf6672f82cc10c062cae3da326946",
    ),
    people.CLINC: (
        "clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/data_full.json",
        "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
    ),
    people.BANKING: (
        "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/train.csv",
        "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    ),
    people.SEMIPQA: (
        "amazon-science/contextual-product-qa/cec976cc2f2218aa76e562ecc9c7d79f1f3271bc/semiPQA/attribute_ranking/dev.csv",
        "1eb2236eb80e6895688155de58623e1eed1a60a5c0b42a3d0a7aa98822f5999e",
    ),
}
"""Each file's place on GitHub, and its checksum."""
FILES = [
    RemoteFile(
        name, f"https://raw.githubusercontent.com/{path}", sha256, f"https://github.com/{'/'.join(path.split('/')[:2])}"
    )
    for name, (path, sha256) in SOURCES.items()
]

"""English plurals. The rules differ on purpose, and a change to any of them changes scores.

A prompt has one plural, the paper's: "persons". A caption is searched for the plurals of hundreds of words, so it
gets only likely ones: "people" too. A reply is searched for what was just asked, so any ending will do: "sheeps".
"""

import re
import unicodedata
from functools import cache

ENDINGS_IN_REPLIES = ("", "s", "es")

_IRREGULAR = {
    **{"person": "people", "man": "men", "woman": "women", "child": "children"},
    **{"goose": "geese", "ox": "oxen", "mouse": "mice", "knife": "knives"},
}
_IN_PROMPTS = {"person": "persons", "sheep": "sheep", "knife": "knives", "mouse": "mice"}
_IN_CAPTIONS = _IRREGULAR | {"bus": "busses", "calf": "calves", "thief": "thieves", "buffalo": "buffaloes"}
_SINGULAR_OF = {many: one for one, many in (*_IRREGULAR.items(), *_IN_PROMPTS.items())}
_SINGULAR_OF |= {"cattle": "cattle", "teeth": "tooth", "feet": "foot"}
_SINGULAR_OF |= {one + "s": one for one in ("taxi", "kiwi", "bikini", "zucchini", "emoji", "menu", "emu", "tutu")}
_NO_SINGULAR = re.compile(
    r"\b(?:skis|scissors|pliers|tongs|shears|tweezers|binoculars|goggles|(?:sun|eye)?glasses|spectacles|jeans|\w*pants"
    r"|trousers|shorts|tights|leggings|pajamas|overalls|suspenders|clothes|series|species)$",
    re.IGNORECASE,
)
_SINGULAR_IN_S = re.compile(r"(?:ss|us|is|gas|lens|canvas|atlas|thermos|rhinoceros|pancreas|christmas)$", re.IGNORECASE)
_MEN = re.compile(r"(?:police|fire|fisher|business|sports|gentle|snow|work|horse|sales|camera|crafts|bats)?(?:wo)?men")
_AFTER_ONE = {"are": "is", "were": "was", "have": "has", "do": "does"}
_AFTER_ONE |= {many + "n't": one + "n't" for many, one in _AFTER_ONE.items()}
_AFTER_SEVERAL = {one: many for many, one in _AFTER_ONE.items()}
_PLURAL_AS_IT_IS = re.compile(r"(?:\b(?:people|children|cattle|oxen|buffalo|bison)|sheep|craft|fowl)$")


def fixed_plural(noun: str) -> str:
    """A prompt's plural by our own rules alone, which no library's release can change. They suffice for COCO."""
    return noun if _NO_SINGULAR.search(noun) else _IN_PROMPTS.get(noun) or _regular_plural(noun)


def singular_and_plural(phrase: str) -> tuple[str, str]:
    """A prompt's forms of any phrase that ends in its noun, which may be a plural already."""
    last = re.search(r"[^\W\d]+$", phrase)
    # English endings suit only the Latin alphabet.
    if last is None or not unicodedata.name(phrase[-1]).startswith("LATIN"):
        return phrase, phrase + "s" if phrase[-1:].isdigit() else phrase
    head, word = phrase[: last.start()], last[0].lower()
    if _NO_SINGULAR.search(word) and not (head and word == "glasses"):
        return phrase, phrase

    def cased(form: str) -> str:
        shared = next((at for at, (old, new) in enumerate(zip(word, form, strict=False)) if old != new), len(form))
        return head + last[0][:shared] + form[min(shared, len(word)) :]

    one, many = _forms(word)
    return phrase if one == word else cased(one), phrase if many == word else cased(many)


# Thousands of labels end in the same few nouns.
@cache
def _forms(word: str) -> tuple[str, str]:
    import inflect  # Takes a second, which a build of COCO should not pay.

    if word in _SINGULAR_OF:
        return _SINGULAR_OF[word], word
    if _ends_as_a_plural(word) or _MEN.fullmatch(word):
        return inflect.engine().singular_noun(word) or word, word
    # inflect takes one-letter words for pronouns and articles.
    return word, word + "s" if len(word) == 1 else _IN_PROMPTS.get(word) or inflect.engine().plural_noun(word)


def looks_plural(word: str) -> bool:
    """Whether a lower-case word can only be a plural, if it is a noun."""
    is_irregular = _SINGULAR_OF.get(word, word) != word or bool(_MEN.fullmatch(word))
    return is_irregular or (_ends_as_a_plural(word) and not word.endswith("'s"))


def likely_singulars(noun: str) -> list[str]:
    """What a lower-case word may be the plural of, likeliest first. Needs no library, and may be a letter off."""
    if noun in _SINGULAR_OF or not looks_plural(noun):
        return [_SINGULAR_OF.get(noun, noun)]
    if noun.endswith("men"):
        return [noun[:-2] + "an"]
    if noun.endswith("ies") and len(noun) > 4:
        return [noun[:-3] + "y", noun[:-1]]
    if noun.endswith(("lves", "eaves", "oaves", "arves", "ooves")):
        return [noun[:-3] + "f"]
    if noun.endswith(("sses", "xes", "ches", "shes", "toes", "goes", "buses")):
        return [noun[:-2], noun[:-1]]
    return [noun[:-1]]


def verb_after_one(verb: str) -> str:
    """From "are" or "carry" to "is" or "carries"."""
    return _AFTER_ONE.get(verb) or (verb + "es" if verb == "go" else _regular_plural(verb))


def verb_after_several(verb: str) -> str:
    return _AFTER_SEVERAL.get(verb) or re.sub(
        r"(?<=ss|ch|sh|go)es$|(?<=x)es$|s$", "", re.sub(r"(?<=..)ies$", "y", verb)
    )


def plurals_in_captions(noun: str) -> set[str]:
    """Compounds inflect as their last part does: "policemen". The noun itself is one of them if it can be a plural."""
    irregular = (noun.removesuffix(one) + many for one, many in _IN_CAPTIONS.items() if noun.endswith(one))
    return {_regular_plural(noun), *irregular, *([noun] if _PLURAL_AS_IT_IS.search(noun) else [])}


def is_plural_in_replies(noun: str) -> bool:
    return noun.endswith(("s", "men", "people", "children"))


def _ends_as_a_plural(word: str) -> bool:
    return len(word) > 2 and word.endswith("s") and not _SINGULAR_IN_S.search(word)


def _regular_plural(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")

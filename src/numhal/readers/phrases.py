"""Where a phrase's noun ends, and what is said of it begins: "red car" and "parked on the left"."""

import re

from numhal._util.inflection import looks_plural
from numhal.readers.vocabulary import CREATURES, KINDS, SYNONYMS


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PREPOSITIONS = word_set(
    "aboard about above across after against ahead along alongside amid amidst among amongst around as at atop before "
    "behind below beneath beside besides between beyond by despite down during except for from in inside into like "
    "near of off on onto opposite out outside over past per than through throughout to toward towards under "
    "underneath unlike until up upon via with within without"
)
DETERMINERS = word_set("a an the this that these those his her its their my your our each every some any another both")
RELATIVES = word_set("that which who whom whose where")
AUXILIARIES = word_set(
    "is are was were be been has have had do does did can cannot could will would shall should may might must isn't "
    "aren't wasn't weren't hasn't haven't doesn't don't didn't can't won't"
)
GRAMMAR = DETERMINERS | RELATIVES | AUXILIARIES - {"can"} | {"and", "with"}
COLOURS = word_set("black white red blue brown green yellow purple pink gray grey orange silver gold beige tan")
ADJECTIVES = COLOURS | word_set(
    "big small large little tiny huge tall short long wide narrow thick thin old young new dark bright empty full "
    "open closed broken ripe whole round male female adult baby wild wet dry clean dirty"
)
PEOPLE = frozenset(("person", *SYNONYMS["person"], *KINDS["person"], "worker", "someone"))
# After these comes more of the name: "metal watering can".
_DESCRIBING = ADJECTIVES - PEOPLE | word_set("wooden metal plastic leather steel glass paper electric and or")
LIVING = PEOPLE | {word for each in CREATURES for word in (each, *SYNONYMS[each], *KINDS.get(each, ()))} | {"animal"}
_NOUN_LIKE_A_PARTICIPLE = re.compile(
    r"[^aeiouy]*(?:ing|ed)|\w*(?:thing|eed|[^b]bed|string|spring)|(?:bob|dog)sled|(?:wood|tool)shed|moped|hundred"
    r"|(?:earr|keyr|build|paint|draw|ceil|rail|awn|pudd|dumpl|dress|topp|fill|frost|ic|stuff|season|bedd|cloth|legg"
    r"|stock|carv|engrav|etch|mark|open|cross|sid|mou?ld|fitt|bear|hous|cas|coat|wedd|sapl|sibl|gosl|duckl|seedl|herr"
    r"|light|lightn|fenc|pip|tub|wir|floor|roof|scaffold|sett|serv|clipp|shav|dwell|vik|letter|packag|nett|panel)ing"
)
_IRREGULAR_PARTICIPLES = word_set(
    "made worn held hung seen shown hidden broken eaten drawn written taken thrown ridden driven stuck lit built cut "
    "left kept caught torn sold found laid bent fallen frozen grown"
)
# These take an object, where the "sewing" of "sewing machine" is part of a name.
_DONE_BY_ANYTHING = word_set("wearing holding carrying containing facing showing pulling towing touching having being")
_DONE_BY_THE_LIVING = word_set(
    "riding playing eating drinking using reading watching flying driving throwing catching kicking hitting pushing "
    "chasing cutting making taking walking feeding petting crossing climbing serving writing painting drawing building"
)
_AFTER_ITS_NOUN = word_set(
    "visible present available asleep awake alive nearby ashore afloat upstairs indoors outdoors"
)
_BEFORE_A_PREPOSITION = word_set(
    "next close closer closest nearest far farthest furthest adjacent full away left right ready parallel similar prior"
)
_ADVERB = re.compile(r"not|just|only|still|half|(?!\w*(?:fly|belly|jelly)|family|trolly|assembly|supply)\w{3,}ly")
# "pick up truck", "walk in closet"
_WITH_A_PARTICLE = re.compile(
    r"(?:pick|push|pull|pop|roll|zip|fold|blow|wind|make|close|sit|stand|pin|lace|button) (?:up|down|out|over)"
    r"|(?:walk|built|plug|check|drive|slip|clip|carry|roll|add|ride) (?:in|on)|(?:drive|see) through"
    r"|(?:take|cut|check|look|work) (?:out|off)|upside down"
)
_ALSO_ADJECTIVES = word_set("inside outside down up off over out opposite near past to")


def split_phrase(phrase: str) -> tuple[str, str]:
    """The words up to the noun, and the rest with its leading space. Words are one space apart."""
    name = phrase.partition(" (")[0].split(" ")
    words = [word.lower() for word in name]
    end = next((at for at in range(1, len(words)) if _follows_the_noun(words, at)), len(words))
    head = " ".join(name[:end]).removesuffix(",")
    return head, phrase[len(head) :]


def is_narrowed(phrase: str) -> bool:
    """Whether a phrase picks out some of its kind. "Bottle of wine" and "bat (animal)" only name one."""
    rest = split_phrase(re.sub(r" \([^()]*\)", "", phrase))[1]
    return bool(split_phrase(rest[4:])[1] if rest.startswith(" of ") else rest)


def is_a_participle(word: str) -> bool:
    return word in _IRREGULAR_PARTICIPLES or (
        word.endswith(("ing", "ed")) and not _NOUN_LIKE_A_PARTICIPLE.fullmatch(word.rpartition("-")[2])
    )


def _follows_the_noun(words: list[str], at: int) -> bool:
    previous, word = words[at - 1].removesuffix(","), words[at]
    following = words[at + 1] if at + 1 < len(words) else ""
    if word in RELATIVES or word in _AFTER_ITS_NOUN:
        return bool(following) if word in RELATIVES else not following or following in PREPOSITIONS
    if word in PREPOSITIONS:
        if following in DETERMINERS:
            return True
        if _WITH_A_PARTICLE.fullmatch(f"{previous} {word}") or (word in _ALSO_ADJECTIVES and previous in _DESCRIBING):
            return False
        return bool(following) or word in ("inside", "outside", "on", "off") or looks_plural(previous)
    if word in _BEFORE_A_PREPOSITION and following in PREPOSITIONS:
        return True
    if following and _ADVERB.fullmatch(word):
        return word == "not" or _follows_the_noun([previous, *words[at + 1 : at + 4]], 1)
    # "cups the man holds"
    if word in ("the", "a", "an"):
        return bool(following) and previous not in ("and", "or", "half") and looks_plural(previous)
    return _acts(previous, word, following)


def _acts(previous: str, word: str, following: str) -> bool:
    """Whether a word tells what the noun before it does, or what was done to it."""
    is_plural = looks_plural(previous) and previous not in ("sports", "kids")
    if word.endswith("ing") and following in DETERMINERS - RELATIVES:
        return previous not in _DESCRIBING or is_a_participle(word)
    if not is_a_participle(word):
        return word in _DONE_BY_THE_LIVING and (is_plural or (previous in PEOPLE and word != "crossing"))
    if not following or following in PREPOSITIONS | DETERMINERS | _BEFORE_A_PREPOSITION | _AFTER_ITS_NOUN:
        # A "hair cut" and a "cold cut" are things.
        return word != "cut" or is_plural or bool(following)
    if previous in _DESCRIBING:
        return False
    if not word.endswith("ing"):
        return is_plural or (word in ("painted", "colored", "coloured", "dyed") and following in COLOURS)
    return is_plural or word in _DONE_BY_ANYTHING or (word in _DONE_BY_THE_LIVING and previous in LIVING)

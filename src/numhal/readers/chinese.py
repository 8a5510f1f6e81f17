"""Putting plain Chinese answers into English, clause by clause.

Only a clause that is understood whole is translated, so a bound, a range or a negation never loses its force.
"""

import re

from numhal.readers.vocabulary import CHINESE

_HAN = re.compile("[\u4e00-\u9fff]")
_CLAUSE_END = re.compile(r"((?:[;!?\n]|[,.](?!\d)|(?<!\d)[,.])+ ?)")
_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "两": 2, "兩": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000}
_DIGIT = "[一二两兩三四五六七八九]"
_NUMBER = f"(?:[\\d,]{{1,13}}|[{''.join([*_DIGITS, *_PLACES])}]{{1,9}})"
# Not "三四", which is three or four, nor the colloquial "一百二".
_WELL_FORMED = re.compile(f"零|(?:{_DIGIT}千零?)?(?:{_DIGIT}百零?)?(?:{_DIGIT}?十)?(?:(?<![百千]){_DIGIT})?")
_MEASURE = "[只隻个個条條辆輛头頭匹位名把张張本台部架艘根块件顶盏颗棵支座盆副双瓶片列]"
_WORD = "|".join(sorted(CHINESE, key=len, reverse=True))
_NOUN = f"(?:(?:可爱|可见|{'|'.join(word for word in CHINESE if word.endswith('色'))})的?)?小?(?:{_WORD})"
_PICTURE = "(?:在|从|根据)?(?:这[张幅个]?|该)?(?:图片|图像|照片|画面|图|圖片|圖)(?:中|里|上|里面|内容)?"
_LEAD = re.compile(
    f"(?:{_PICTURE}|我|可以|能|看到了?|显示了?|展示了|数到了?|大约|大概|约|只(?=有)|仅|确实|实际上|有|是|所以|因此| "
    "|(?P<total>一共|总共|总计|共计|共|总数[是为:]?)|(?P<answer>(?:最终|正确)?(?:答案|选项)[是为:]{1,2}|答:|选择?))*"
)
_AMOUNT = re.compile(f"({_NUMBER}) ?(?:{_MEASURE} ?)?({_NOUN}|[a-z ]{{2,30}})?(?:左右|可见)?")
_NAME_FIRST = re.compile(f"(?:{_PICTURE}的?)?({_NOUN})(?:的?数量[是为:]|:|有) ?({_NUMBER}) ?{_MEASURE}?")
_NONE_OF = re.compile(f"并?[没沒]有(?:看到)?(?:任何)?({_NOUN})")
_MORE_OF = re.compile(f"(?:{_PICTURE})?({_NOUN})(?:的?数量)?(?:比{_NOUN}(?:的数量)?更?|更|较)多")
# What the counted objects are doing, and where.
_DOING = re.compile(f"(?<=[{''.join({word[-1] for word in CHINESE})}])(?:正|[坐站躺趴停放睡])?在.*")
_MORE_OF_THEM = re.compile(f"(?:很多|许多|不少|一些|一群|若干|其他|别的|[几数多]{_MEASURE})的?({_WORD})?")
# A yes or no that no comma sets off, and brackets around a clause.
_OPENING_WORD = re.compile(
    r"^(是的|不是的|不是|否|不对|对|是)(?:[ :]+(?=[图这照有只我])|(?<=的)(?=[图这照])| ?\((?=[YyNn]))"
)
_BRACKETED = re.compile(r" ?\(([^()]{0,40}[\u4e00-\u9fff][^()]{0,40})\)")
_WHOLE_CLAUSES = {
    **dict.fromkeys(("是", "是的", "对", "对的", "對", "正确", "没错", "有", "有的", "是正确的"), "yes"),
    **dict.fromkeys(("不", "不是", "不是的", "否", "不对", "不對", "不正确", "错", "错误"), "no"),
    **dict.fromkeys(("没有", "沒有"), "none"),
    **dict.fromkeys(("相同", "一样", "一样多", "数量相同", "两者数量相同", "数量相等", "相等"), "same"),
}
# A clause that is not understood may add to a count or take it back, unless it only tells of some that were counted.
_TELLS_OF_SOME = re.compile(f"(?:其中有?|分别是|它们|另(?=一))?(?:{_NUMBER} ?{_MEASURE})?(?![多以或到至])")
_MAY_CHANGE_A_COUNT = re.compile(f"\\d|{_NUMBER}{_MEASURE}|还有|更多|可能|也许|或|至少|最多|以上|不止|不确定|无法|但")


def translated(text: str) -> str:
    """The text with its plain Chinese clauses in English."""
    if text.isascii() or not _HAN.search(text):
        return text
    pieces = _CLAUSE_END.split(_OPENING_WORD.sub(r"\1,", _BRACKETED.sub(r",\1,", text)))
    clauses, endings = pieces[::2], [*pieces[1::2], ""]
    # "Two dogs are on the left" is the count only if no other clause has one.
    if sum(bool(_MAY_CHANGE_A_COUNT.search(clause)) for clause in clauses if not clause.startswith("其中")) == 1:
        clauses = [_DOING.sub(_unless_it_counts, clause) for clause in clauses]
    english = [_clause(clause.strip()) if _HAN.search(clause) else clause for clause in clauses]
    counted = set(" ".join(filter(None, english)).split())
    doubtful = [at for at, each in enumerate(clauses) if english[at] is None and _may_change_a_count(each, counted)]
    result = []
    for at, (clause, said, ending) in enumerate(zip(clauses, english, endings, strict=True)):
        # Only a total or an answer outlasts a doubtful clause before it, and only an answer one after it.
        if said and said != clause and doubtful:
            is_outdone = said.startswith("there") or (said.startswith("in total") and at < doubtful[-1])
            said = None if is_outdone else said
        result.append(clause + "\n" if said is None else said + ending + " " * (ending in (",", ";", "!")))
    return "".join(result)


def numbers_in(text: str) -> set[int]:
    """Those in Chinese characters that stand before a measure word."""
    return {_value(number) for number in re.findall(f"({_NUMBER}){_MEASURE}", text) if _WELL_FORMED.fullmatch(number)}


def nouns_in(text: str) -> list[str]:
    """In English."""
    return [CHINESE[word] for word in re.findall(_WORD, text)]


def _unless_it_counts(doing: re.Match[str]) -> str:
    return doing[0] if _MAY_CHANGE_A_COUNT.search(doing[0]) or _MORE_OF_THEM.search(doing[0]) else ""


def _may_change_a_count(clause: str, counted: set[str]) -> bool:
    for more in _MORE_OF_THEM.finditer(clause):
        if CHINESE[more[1]].split()[-1] in counted if more[1] else more.end() == len(clause):
            return not re.search("[没沒]有|无", clause)
    told = _TELLS_OF_SOME.match(clause)
    return bool(_MAY_CHANGE_A_COUNT.search(clause, told.end() if told else 0))


def _clause(clause: str) -> str | None:
    if clause in _WHOLE_CLAUSES:
        return _WHOLE_CLAUSES[clause]
    if clause.startswith(("如果", "若", "假如", "要是")):
        return "if you count others"
    if more := _MORE_OF.fullmatch(clause):
        return f"more {_noun(more[1])}"
    if clause.startswith("不是") and (denied := _amount(clause[2:].strip())):
        return f"there are not {denied}"
    if name_first := _NAME_FIRST.fullmatch(clause):
        clause = name_first[2] + name_first[1]
    lead = _LEAD.match(clause)
    assert lead
    rest = clause[lead.end() :]
    if not rest:
        return "answer: yes" if lead["answer"] and clause.endswith(":是") else "in the picture"
    if none_of := _NONE_OF.fullmatch(rest):
        return f"there are no {_noun(none_of[1])}"
    amounts = [_amount(each.strip()) for each in re.split("和|、|以及", rest)]
    if all(amounts):
        opening = "answer:" if lead["answer"] else "in total there are" if lead["total"] else "there are"
        return f"{opening} {' and '.join(filter(None, amounts))}"
    if lead["answer"] and (rest.isascii() or rest in _WHOLE_CLAUSES):
        return f"answer: {_WHOLE_CLAUSES.get(rest, rest)}"
    return _noun(rest) if re.fullmatch(_NOUN, rest) else None


def _amount(words: str) -> str | None:
    if not (found := _AMOUNT.fullmatch(words)):
        return None
    number, noun = found.groups()
    if not number.isascii() and not _WELL_FORMED.fullmatch(number):
        return None
    return f"{number if number.isascii() else _value(number)} {_noun(noun or '')}".strip()


def _noun(words: str) -> str:
    return words if words.isascii() else " ".join(CHINESE[word] for word in re.findall(_WORD, words))


def _value(number: str) -> int:
    total = digit = 0
    for character in number:
        if character in _PLACES:
            total, digit = total + max(digit, 1) * _PLACES[character], 0
        else:
            digit = _DIGITS[character]
    return total + digit

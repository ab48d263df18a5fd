"""The names that columns go by, and the roles that they suggest."""

import re

# Best first. Letter case, spaces, punctuation, a final "id" and RecBole's types do not count.
USUAL_NAMES = {
    "slate": "slate impression page pageview serp request list search session",
    "position": "position pos rank slot",
    "item": "item product document doc sku article url alternative alt",
    "click": "click clicked isclick isclicked clicks response label reward",
    "user": "user query customer visitor",
    "propensity": "pscorecascade propensity propensityscore pscore",
    "session": "session visit",
    "time": "timestamp datetime time ts eventtime clicktime createdat eventtimestamp timeframe "
    "date",
    "date": "date eventdate clickdate",
    "bought": "bought purchased purchase isbought ispurchase buy",
    "case": "case offer customer session",
    "choice": "choice chosen bought purchased",
    "market": "market category",
}
_LAST_RESORTS = ("url", "alt", "date")  # these are no rivals of a better name

# The patterns below match a whole name, written as lower_case_words.
_ID = r"(_?(id|uu?id|guid|key|hash|token|name|no|nr|number|idx|index|code))*"
_ITEM = r"(item|product|document|doc|sku|article)s?(_?ids?)?"
_SHOWN = r"(in_?view|shown|displayed|recommended|candidate)"
_EVENT = r"(event|click|view|action|interaction|hit|visit|session|log)"
_DATE = rf"({_EVENT}_?)?(date|day|dt|ds)"
_PURCHASE = (
    r"(bought|buy|purchased?|order(ed)?|transaction|conver(sion|ted)|book(ed|ing)|sale|sold)"
)

# Names that cast doubt even on a column with a usual name.
_RIVALS = {
    "slate": r"(\w+_)?(slate|impression|page|serp|request|req|list|search|srch|ranking)" + _ID,
    "item": rf"{_ITEM}_{_SHOWN}|{_SHOWN}_{_ITEM}",
    "position": r"(display(ed)?|shown|screen|final)_(position|pos|rank)",
    "user": rf"qid|keywords?|(search_?)?query(_?(text|string))?{_ID}|search_?terms?",
}
# Names that suggest a role for which no column has a usual name.
_LOOKALIKES = {
    "user": rf"uid|((hashed|anon|anonymous|full|app|device)_?)?(user|usr|customer|cust|visitor"
    rf"|member|client|account|shopper|buyer|reader|person|cookie)(_pseudo)?{_ID}|anonymous_?id",
    "session": rf"sid|((user|customer|browser|web|app|ga)_?)?(session|sess|visit){_ID}",
    "propensity": r"(\w+_)?(propensit(y|ies)|p_?scores?)(_\w+)?"
    r"|((action|logging|logged|log|policy|behaviou?r|selection|display|slate)_)*prob(s|ability)?",
    "time": r"(\w+_)?(time|timestamp|datetime|tstamp|ts|epoch|millis)(_\w+)?|\w*(time|stamp)|\w+_at"
    rf"|t|when|created|step|seq|sequence|order|pos|position|{_DATE}"
    rf"|({_EVENT}|seq|sequence|step)_?(order|seq|index|idx|no|num|number)",
    "date": _DATE,
    "bought": rf"((is|has|was|did|item)_?)?{_PURCHASE}s?(_?(id|number|flag|bool|label))?"
    r"|label|reward|response|target|(event|action|behaviou?r|interaction)(_?(type|name))?|type",
}
# Words that make a name one of a duration, a prediction or some other fact.
_OTHER_FACTS = re.compile(
    r"(^|_)((read|watch|play|load|response|life|run|delivery)_?time|dwell\w*|spent|duration|zone"
    r"|on_page|released?|publish(ed)?|birth|signup|predicted|evaluation|target_policy)(_|$)"
)


def plain(name: str) -> str:
    """As the usual names are written."""
    return _words(name).replace("_", "")


def is_rival(role: str, name: str) -> bool:
    """Whether a column could play the role as well as one that has a better name."""
    bare = plain(name).removesuffix("id")
    usual = bare in USUAL_NAMES[role].split() and bare not in _LAST_RESORTS
    return usual or _matches(_RIVALS, role, name)


def is_lookalike(role: str, name: str) -> bool:
    """Whether a column might play the role, though its name is not enough to be sure."""
    return _matches(_LOOKALIKES, role, name) and not _OTHER_FACTS.search(_words(name))


def is_purchase(value: str) -> bool:
    """Whether a word, such as an event's type, stands for a purchase."""
    return bool(re.fullmatch(rf"{_PURCHASE}s?(_?(id|number))?", _words(value)))


def _matches(patterns: dict[str, str], role: str, name: str) -> bool:
    return role in patterns and bool(re.fullmatch(patterns[role], _words(name)[:60]))


def _words(name: str) -> str:
    untyped = re.sub(r"(?i):(token|float)\s*$", "", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))

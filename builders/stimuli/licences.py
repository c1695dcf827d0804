"""Which picture licences allow a resized copy. Anything not recognised does not."""

import re

_COCO_NAMES = {
    "attribution license": "cc-by-2.0",
    "attribution-sharealike license": "cc-by-sa-2.0",
    "attribution-noderivs license": "cc-by-nd-2.0",
    "attribution-noncommercial license": "cc-by-nc-2.0",
    "attribution-noncommercial-sharealike license": "cc-by-nc-sa-2.0",
    "attribution-noncommercial-noderivs license": "cc-by-nc-nd-2.0",
    "no known copyright restrictions": "no-known-restrictions",
    "united states government work": "public-domain",
}
_ALLOWS_DERIVATIVES = re.compile(
    r"(cc-?0|cc-by(-nc)?(-sa)?|pddl|odbl|odc-by|mit|apache|bsd-[23]-clause|[al]?gpl|unlicense"
    r"|public-domain|no-known-restrictions)(-\d(\.\d)?)?"
)


def licence_id(name: str) -> str:
    """The Hub's spelling: COCO's 'Attribution License' and 'CC BY 2.0' are both cc-by-2.0."""
    folded = name.strip().casefold()
    return _COCO_NAMES.get(folded) or re.sub(r"[\s_]+", "-", folded)


def allows_derivatives(licence: str | None) -> bool:
    return bool(licence and _ALLOWS_DERIVATIVES.fullmatch(licence_id(licence)))

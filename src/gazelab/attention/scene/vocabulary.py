"""The words that triplets are made of, and how a triplet reads as a clause."""

WEARER = "wearer"
PERSON = "person"
DIRECTIONS = ("left", "right", "up", "down")
"""As seen in the scene frame, which is the wearer's left and right."""

HUMAN_ACTIONS = (
    *("pointing at", "pointing", "pointing a leg at", "pointing a leg", "looking at", "looking"),
    *("holding", "giving", "throwing", "putting down", "waving", "clapping"),
    *("crouching", "sitting", "bending", "standing", "walking", "running", "entering"),
)

# The gaps are kinds that COCO numbered and never labelled. Its "dining table" is any table.
_COCO = """,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,
stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,backpack,
umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,ball,kite,baseball bat,baseball glove,
skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,knife,spoon,bowl,banana,apple,
sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,,table,,,
toilet,,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,,book,
clock,vase,scissors,teddy bear,hair drier,toothbrush"""
COCO_BY_NUMBER = {n: name.strip() for n, name in enumerate(_COCO.split(",")) if name.strip()}

SURFACES = frozenset(
    {"chair", "couch", "bench", "bed", "table", "desk", "shelf", "floor", "mat", "rug"}
)
FIXTURES = SURFACES | {
    *("toilet", "sink", "oven", "microwave", "refrigerator", "tv", "clock", "potted plant", "door"),
    *("traffic light", "fire hydrant", "stop sign", "parking meter"),
}
ANIMALS = frozenset({"dog", "cat", "bird", "horse", "sheep", "cow", "elephant", "bear", "zebra"})
VEHICLES = frozenset({"bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat"})
MOVERS = ANIMALS | VEHICLES | {PERSON}

_PLURALS = ("scissors", "skis", "glasses", "food", "water", "grass", "broccoli")


def phrase(subject: str, relation: str | None = None, object: str | None = None) -> str:
    """A triplet as a clause, such as "a person is pointing at a bowl"."""
    if not relation:
        return f"{_noun(subject)} is in view"
    if not object:
        return f"{_noun(subject)} is {relation}"
    if object in DIRECTIONS:
        side = f"to the {object}" if object in ("left", "right") else object
        return f"{_noun(subject)} is {relation} {side}"
    if object == WEARER and relation in ("pointing", "pointing a leg"):
        relation += " towards"
    return f"{_noun(subject)} is {relation} {_noun(object)}"


def _noun(name: str) -> str:
    if name == WEARER:
        return "the wearer"
    if name in _PLURALS or name.partition(" ")[0] in ("a", "an", "the"):
        return name
    return f"{'an' if name[:1].lower() in tuple('aeiou') else 'a'} {name}"

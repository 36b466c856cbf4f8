"""The joints of a URDF from its root to one link, with the format's defaults filled in."""

import math
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from crossmimic.core.errors import UserError, unknown_name

_MOVING = ("revolute", "continuous", "prismatic")


@dataclass(frozen=True)
class Joint:
    name: str
    turns: bool
    low: float
    high: float
    leader: str
    """Its own name, unless it mimics another: then it is at multiplier * that one + offset."""
    multiplier: float = 1
    offset: float = 0


def serial_arm(urdf: str, link: str) -> tuple[str, list[Joint]]:
    """A URDF of only the way to `link`, whose last link is `end`, and the joints that move."""
    robot = ElementTree.fromstring(urdf)
    joints = {each.attrib["name"]: each for each in robot.findall("joint")}
    way = _way(robot, _full_name(robot, link))
    arm = Element("robot", name="arm")
    links = [*map(str, range(len(way))), "end"]
    arm.extend(Element("link", name=name) for name in links)
    for joint, parent, child in zip(way, links, links[1:], strict=False):
        name, kind = joint.attrib["name"], joint.attrib["type"]
        if kind not in (*_MOVING, "fixed"):
            raise UserError(f"The joint {name} is {kind}. Make the arm's base the root link.")
        copy = SubElement(arm, "joint", name=name, type=kind)
        SubElement(copy, "parent", link=parent)
        SubElement(copy, "child", link=child)
        origin = {key: _attribute(joint, "origin", key, "0 0 0") for key in ("xyz", "rpy")}
        SubElement(copy, "origin", origin)
        if kind in _MOVING:
            SubElement(copy, "axis", xyz=_axis(joint))
    moving = [_joint(each, joints) for each in way if each.attrib["type"] in _MOVING]
    return ElementTree.tostring(arm, encoding="unicode"), moving


def _full_name(robot: Element, link: str) -> str:
    links = [each.attrib["name"] for each in robot.findall("link")]
    # ROS puts the robot's name and a slash in front.
    found = [link] if link in links else [each for each in links if each.endswith(f"/{link}")]
    if len(found) != 1:
        raise unknown_name("link", link, links)
    return found[0]


def _way(robot: Element, link: str) -> list[Element]:
    above = {_attribute(each, "child", "link", ""): each for each in robot.findall("joint")}
    way: list[Element] = []
    while (joint := above.pop(link, None)) is not None:
        way.insert(0, joint)
        link = _attribute(joint, "parent", "link", "")
    return way


def _axis(joint: Element) -> str:
    axis = _attribute(joint, "axis", "xyz", "1 0 0")
    if not any(map(float, axis.split())):
        raise UserError(f"The axis of {joint.attrib['name']} is zero. Give it a direction.")
    return axis


def _joint(joint: Element, joints: dict[str, Element]) -> Joint:
    name, kind = joint.attrib["name"], joint.attrib["type"]
    low, high = (float(_attribute(joint, "limit", key, "0")) for key in ("lower", "upper"))
    # Exporters leave the limits of a joint that turns for ever at zero.
    if kind == "continuous" or low >= high:
        low, high = -math.inf, math.inf
    leader, multiplier, offset, followed = name, 1.0, 0.0, dict(joints)
    while (mimic := followed.pop(leader).find("mimic")) is not None:
        offset += multiplier * float(mimic.get("offset", 0))
        multiplier *= float(mimic.get("multiplier", 1))
        if (leader := mimic.attrib["joint"]) not in followed:
            raise UserError(f"{name} mimics {leader}, which is no joint that moves by itself.")
    return Joint(name, kind != "prismatic", low, high, leader, multiplier, offset)


def _attribute(joint: Element, tag: str, key: str, default: str) -> str:
    element = joint.find(tag)
    return default if element is None else element.get(key, default)

"""An XMP packet: reading its properties, and changing some while all the rest stays."""

import copy
import re
from collections.abc import Sequence

from lxml import etree

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "kerascap": "urn:kerascap:xmp:1.0/",
}
_ARRAYS = {
    "Alt": ("dc:description", "dc:title", "dc:rights", "tiff:ImageDescription"),
    "Bag": ("dc:subject", "lr:hierarchicalSubject", "kerascap:Tags"),
    "Seq": ("dc:creator", "digiKam:TagsList", "kerascap:Provenance"),
}
_EMPTY = f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="kerascap">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Packet:
    """A property is named as in `dc:subject`, whatever prefix the file gives its namespace.

    Content that is not XMP is a ValueError.
    """

    def __init__(self, content: bytes = b"") -> None:
        if b"\0" not in content[:4]:  # in UTF-16 a zero is half of a character, not padding
            content = content.strip(b"\0 \t\r\n") or _EMPTY
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True)  # masks can be long
        try:
            self._tree = etree.fromstring(content, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(error.msg) from error
        self._rdf: etree._Element = next(self._tree.iter(_tag("rdf:RDF")), None)
        if self._rdf is None or self._tree.docinfo.doctype:
            raise ValueError("it has no rdf:RDF" if self._rdf is None else "it has a DOCTYPE")

    @property
    def is_ours(self) -> bool:
        """Whether kerascap made it, and no other program has saved it since."""
        return self._tree.getroot().get("{adobe:ns:meta/}xmptk") == "kerascap"

    def get(self, name: str) -> list[str]:
        """Its items that are not blank. Of a text in several languages, the default comes first."""
        texts = [node.get(_tag(name), "") for node in self._nodes()]
        for element in self._elements(name):
            items = element.findall("*/rdf:li", NAMESPACES) or [element]
            texts += map(_text, sorted(items, key=lambda item: item.get(_LANGUAGE) != "x-default"))
        return [text for text in texts if text]

    def set(self, name: str, values: Sequence[str]) -> None:
        """Without values, it is removed."""
        if self.get(name) == list(values):
            return
        for node in self._nodes():
            node.attrib.pop(_tag(name), None)
        for element in self._elements(name):
            _remove(element)
        if not values:
            return
        element = _append(self._home(), name)
        kind = next((kind for kind, names in _ARRAYS.items() if name in names), None)
        array = _append(element, f"rdf:{kind}") if kind else None
        for value in values if kind in ("Bag", "Seq") else values[:1]:
            item = element if array is None else _append(array, "rdf:li")
            item.text = storable(value)
            if kind == "Alt":
                item.set(_LANGUAGE, "x-default")

    def fill_from(self, other: "Packet", name: str) -> None:
        """Take the property, in all its languages, unless this packet has it already."""
        if self.get(name) or not (values := other.get(name)):
            return
        self.set(name, values)
        if elements := [
            e for e in other._elements(name) if e.find("rdf:Alt", NAMESPACES) is not None
        ]:
            (own,), taken = self._elements(name), copy.deepcopy(elements[0])
            taken.tail = own.tail
            own.getparent().replace(own, taken)

    def content(self) -> bytes:
        return etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True) + b"\n"

    def _nodes(self) -> list[etree._Element]:
        """Only these describe the photo: those further in describe a face, or an ingredient."""
        return self._rdf.findall("rdf:Description", NAMESPACES)

    def _elements(self, name: str) -> list[etree._Element]:
        return self._rdf.findall(f"rdf:Description/{name}", NAMESPACES)

    def _home(self) -> etree._Element:
        if not self._nodes():
            _append(self._rdf, "rdf:Description").set(_tag("rdf:about"), "")
        return self._nodes()[0]


def storable(text: str) -> str:
    """As `Packet.get` will give it back: XML cannot hold control characters."""
    return _NOT_XML.sub(" ", text).strip()


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def _text(item: etree._Element) -> str:
    """A value that has qualifiers stands in an rdf:value."""
    found = item.xpath("(.//rdf:value | .//@rdf:value)[1]", namespaces=NAMESPACES) or [item]
    return str(found[0] if isinstance(found[0], str) else found[0].xpath("string()")).strip()


def _append(parent: etree._Element, name: str) -> etree._Element:
    """A last child, on a line of its own."""
    indent = "\n" + " " * len(list(parent.iterancestors()))
    if len(parent):
        parent[-1].tail = f"{indent} "
    else:
        parent.text = f"{indent} "
    prefix = name.partition(":")[0]
    is_declared = NAMESPACES[prefix] in (uri for key, uri in parent.nsmap.items() if key)
    nsmap = None if is_declared else {prefix: NAMESPACES[prefix]}
    child = etree.SubElement(parent, _tag(name), nsmap=nsmap)
    child.tail = indent
    return child


def _remove(element: etree._Element) -> None:
    if (before := element.getprevious()) is not None:
        before.tail = element.tail
    element.getparent().remove(element)

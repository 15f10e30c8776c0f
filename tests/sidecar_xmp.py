"""Sidecars in the shapes that other programs give them."""

from PIL import Image

NAMESPACES = (
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
    'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/" '
    'xmlns:darktable="http://darktable.sf.net/" xmlns:xmpMM="http://ns.adobe.com/xap/1.0/mm/"'
)


def xmp(body="", attributes=""):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">\n'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">\n'
        f'<rdf:Description rdf:about="" {NAMESPACES} {attributes}>{body}</rdf:Description>\n'
        '</rdf:RDF>\n</x:xmpmeta>\n<?xpacket end="w"?>'
    ).encode()


def described(text, name="dc:description", language="x-default"):
    return f'<{name}><rdf:Alt><rdf:li xml:lang="{language}">{text}</rdf:li></rdf:Alt></{name}>'


def bag(name, *items):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{i}</rdf:li>' for i in items)}</rdf:Bag></{name}>"


def write_photo(path, iptc=(), **metadata):
    """`iptc` has pairs of a number and bytes, and goes in a JPEG."""
    Image.new("RGB", (16, 16), (sum(path.name.encode()) % 256, 0, 0)).save(path, **metadata)
    if iptc:
        data = b"".join(b"\x1c\x02%c%b%b" % (n, len(v).to_bytes(2), v) for n, v in iptc)
        block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(data).to_bytes(4) + data
        segment = b"\xff\xed" + (len(block) + 2).to_bytes(2) + block
        path.write_bytes(b"\xff\xd8" + segment + path.read_bytes()[2:])
    return path

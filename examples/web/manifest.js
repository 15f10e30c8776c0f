// kerascap.json, from the ZIP archive at the end of a .tflite file.

import { crc32 } from "./crc32.js";

const MANIFEST = "kerascap.json";
const FORMAT_VERSION = 1;

/**
 * {encoder, quantize, image_size, search, pieces, special} of the file `name`, once its content,
 * `bytes`, is seen to be whole: LiteRT runs damaged weights without a word.
 */
export function readManifest(bytes, name) {
  let members, manifest;
  try {
    members = storedMembers(bytes);
    const { content } = members.find((member) => member.name === MANIFEST);
    manifest = JSON.parse(new TextDecoder().decode(content));
  } catch {
    // Reported below.
  }
  if (manifest?.format_version > FORMAT_VERSION) {
    throw new Error(`${name} is from a newer kerascap. Use the page that came with that version.`);
  }
  if (!(manifest?.image_size && manifest.search && manifest.pieces)) {
    throw new Error(
      `${name} has no readable ${MANIFEST} at its end: it was cut short or changed, or ` +
        "`kerascap export` did not write it. Copy or export it again.",
    );
  }
  const network = { content: bytes.subarray(0, members[0].offset), crc: manifest.crc32 };
  if ([network, ...members].some(({ content, crc }) => crc32(content) !== crc)) {
    throw new Error(`${name} is damaged: it is not as it was exported. Copy or export it again.`);
  }
  return manifest;
}

/** The caption that `tokens` spell. */
export function captionText(tokens, { pieces, byte_level }) {
  const text = tokens.map((token) => pieces[token]).join("");
  if (!byte_level) return text.trim();
  const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
  return new TextDecoder().decode(bytes).replaceAll("\ufffd", "").trim();
}

/** Each uncompressed {name, offset, content, crc}. The numbers are offsets in ZIP's three records. */
function storedMembers(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const u16 = (at) => view.getUint16(at, true);
  const u32 = (at) => view.getUint32(at, true);
  const text = (at, length) => new TextDecoder().decode(bytes.subarray(at, at + length));
  const end = bytes.length - 22;
  const members = [];
  for (let entry = u32(end + 16); text(entry, 4) === "PK\x01\x02"; ) {
    const offset = u32(entry + 42);
    const start = offset + 30 + u16(offset + 26) + u16(offset + 28);
    const content = bytes.subarray(start, start + u32(entry + 24));
    members.push({ name: text(entry + 46, u16(entry + 28)), offset, content, crc: u32(entry + 16) });
    entry += 46 + u16(entry + 28) + u16(entry + 30) + u16(entry + 32);
  }
  return members;
}

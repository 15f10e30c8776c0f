// `confidence` of kerascap/inference/base.py.

import { isFeatureless } from "./featureless.js";
import { captionText } from "./manifest.js";

/**
 * 0 to 1, where `evidence` is the outputs of `encode`. If the model was not calibrated, it is
 * undefined for a picture that is neither blank nor far from the model's training photos.
 */
export function confidence({ text, score }, pixels, evidence, manifest) {
  const { tag_reliability: [reliability] = [0], familiarity: [familiarity] = [1] } = evidence;
  if (!familiarity || isFeatureless(pixels, manifest.image_size)) return 0;
  if (!manifest.calibration) return undefined;
  const { bias, slope, tag_slope = 0, reliability_slope = 0 } = manifest.calibration;
  const perWord = (5 * score) / ([...text].length + 5);
  const ofTags = tag_slope * named(text, evidence, manifest) + reliability_slope * reliability;
  return familiarity / (1 + Math.exp(-bias - slope * perWord - ofTags));
}

/** The probability of the tags that `caption` holds whole, or in the plural. */
function named(caption, { tags = [], tag_probabilities = [] }, manifest) {
  const plain = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim();
  const length = tags.length / tag_probabilities.length;
  return tag_probabilities.reduce((sum, probability, n) => {
    const tag = plain(captionText([...tags.slice(n * length, (n + 1) * length)], manifest));
    const held = ["", "s", "es"].some((ending) => ` ${plain(caption)} `.includes(` ${tag}${ending} `));
    return sum + (held ? probability : 0);
  }, 0);
}

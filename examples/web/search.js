// The beam search of kerascap/inference/lite_search.py.

const SPECIAL = { pad: 0, start: 1, end: 2, unknown: 3 }; // for a manifest that names no others

/**
 * The best {tokens, logProb}, if any. `step(state, token)` resolves to {logits, next_state}.
 * `search` and `special`, the ids of the special tokens, are the manifest's.
 * A finished hypothesis keeps its place until better ones push it out.
 */
export async function beamSearch(step, state, search, special) {
  const { beam: width, length_penalty, max_length } = search;
  const { pad, start, end, unknown } = { ...SPECIAL, ...special };
  // A pretrained vocabulary may lack one of these, or give it the id of its end token.
  const unwritten = [pad, start, unknown].filter((token) => token !== null && token !== end);
  const finished = ({ tokens }) => tokens.at(-1) === end;

  async function continuations(beam) {
    if (finished(beam)) return [beam];
    const { logits, next_state } = await step(beam.state, beam.tokens.at(-1) ?? start);
    const logProbs = logSoftmax(logits);
    for (const token of unwritten) logProbs[token] = -Infinity;
    if (!beam.tokens.length) logProbs[end] = -Infinity;
    return likeliest(logProbs, width).map((word) => ({
      tokens: [...beam.tokens, word],
      logProb: beam.logProb + logProbs[word],
      state: next_state,
    }));
  }

  const rank = ({ tokens, logProb }) => logProb / tokens.length ** length_penalty;
  let beams = [{ tokens: [], logProb: 0, state }];
  for (let time = 0; time < max_length && !beams.every(finished); time++) {
    const longer = [];
    for (const beam of beams) longer.push(...(await continuations(beam)));
    beams = longer.sort((a, b) => rank(b) - rank(a)).slice(0, width);
  }
  return beams[0];
}

function logSoftmax(logits) {
  const top = logits.reduce((a, b) => Math.max(a, b));
  const logTotal = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0));
  return logits.map((logit) => logit - top - logTotal);
}

/** The indices of up to `count` of the largest values, leaving out -Infinity. */
function likeliest(values, count) {
  const best = [];
  values.forEach((value, index) => {
    if (value > (values[best[count - 1]] ?? -Infinity)) {
      best.push(index);
      best.sort((a, b) => values[b] - values[a]).splice(count);
    }
  });
  return best;
}

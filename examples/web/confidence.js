// `confidence` of kerascap/inference/base.py.

/** 0 to 1. It is undefined for an ordinary photo if the model was not calibrated. */
export function confidence({ text, score }, pixels, { image_size, calibration }) {
  if (isFeatureless(pixels, image_size)) return 0;
  const perWord = (5 * score) / ([...text].length + 5);
  return calibration && 1 / (1 + Math.exp(-calibration.bias - calibration.slope * perWord));
}

/** A blank page has no edge, and noise has detail all over but no layout. */
function isFeatureless(pixels, size) {
  const cells = Math.min(32, size);
  const fine = cellMeans(pixels, size, cells);
  const differs = (a, b) => Math.abs(a - b) >= 8;
  const hasEdge = fine.some(
    (mean, at) => differs(mean, fine[at + 3 * cells]) || (at % (3 * cells) >= 3 && differs(mean, fine[at - 3])),
  );
  const [coarse, squares] = [pixels, Float32Array.from(pixels, (x) => x * x)].map((values) =>
    cellMeans(values, size, Math.min(8, size)),
  );
  const variances = new Float64Array(coarse.length / 3);
  coarse.forEach((mean, at) => (variances[Math.floor(at / 3)] += (squares[at] - mean ** 2) / 3));
  const detail = deviation(pixels);
  const everywhere = variances.filter((variance) => variance > detail ** 2 / 4).length > 0.75 * variances.length;
  return !hasEdge || (everywhere && deviation(coarse) < 0.21 * detail);
}

function cellMeans(pixels, size, cells) {
  const side = Math.floor(size / cells);
  const means = new Float64Array(cells * cells * 3);
  for (let y = 0; y < cells * side; y++) {
    for (let x = 0; x < cells * side; x++) {
      const cell = Math.floor(y / side) * cells + Math.floor(x / side);
      for (let c = 0; c < 3; c++) means[3 * cell + c] += pixels[3 * (y * size + x) + c] / side ** 2;
    }
  }
  return means;
}

/** Of RGB values, each channel about its own mean. */
function deviation(values) {
  const means = [0, 0, 0];
  values.forEach((value, at) => (means[at % 3] += (3 * value) / values.length));
  return Math.sqrt(values.reduce((sum, value, at) => sum + (value - means[at % 3]) ** 2, 0) / values.length);
}

// A kerascap .tflite file as a function from a photo to its caption.

import { confidence } from "./confidence.js";
import { loadModel, startLiteRt } from "./litert.js";
import { captionText, readManifest } from "./manifest.js";
import { loadPixels } from "./pixels.js";
import { beamSearch } from "./search.js";

export class Captioner {
  /**
   * `name` stands for the Blob `file` in messages. `onProgress` follows the download of LiteRT.js,
   * and `onStarting` is called once nothing more is needed from the network.
   */
  static async load(file, name, { onProgress, onStarting } = {}) {
    const unreadable = (cause) => {
      throw new Error(`${name} cannot be read: it has moved, or is too large for this device.`, { cause });
    };
    // Before reading it all: a file picked by mistake may be an hour of video.
    if ((await file.slice(4, 8).text().catch(unreadable)) !== "TFL3") {
      throw new Error(`${name} is not a .tflite model, or its start is damaged.`);
    }
    const bytes = new Uint8Array(await file.arrayBuffer().catch(unreadable));
    const manifest = readManifest(bytes, name);
    const litert = await startLiteRt(onProgress);
    onStarting?.();
    try {
      return new Captioner(await loadModel(litert, bytes), manifest, name);
    } catch (cause) {
      throw new Error(`LiteRT cannot load ${name}. Export it again, or try a smaller model.`, { cause });
    }
  }

  constructor(invoke, manifest, name) {
    Object.assign(this, { invoke, manifest, name });
  }

  /** {text, score, confidence} for a File; the score is the caption's log-probability. */
  async caption(photo) {
    return this.captionPixels(await loadPixels(photo, this.manifest.image_size));
  }

  /** Rejects unless the model can caption a black image. */
  async check() {
    await this.captionPixels(new Uint8Array(this.manifest.image_size ** 2 * 3));
  }

  async captionPixels(image) {
    const { search, special } = this.manifest;
    try {
      const { context, state, ...evidence } = await this.invoke("encode", { image });
      const step = (state, token) => this.invoke("step", { context, state, token: Int32Array.of(token) });
      const best = await beamSearch(step, state, search, special);
      if (!best) throw new Error("its logits are not numbers");
      const caption = { text: captionText(best.tokens, this.manifest), score: best.logProb };
      return { ...caption, confidence: confidence(caption, image, evidence, this.manifest) };
    } catch (cause) {
      const message = `${this.name} failed to run (${cause.message}). Export it again, or choose another.`;
      throw new Error(message, { cause });
    }
  }
}

// A broadband spectrogram, in tiles that are kept, so that a pan computes only what comes into view.

const WINDOW_SAMPLES = 96; // 6 ms, which shows formants and not harmonics
const FFT_SIZE = 256;
const TILE_COLUMNS = 128;
const PRE_EMPHASIS = 0.97;
const RANGE_DB = 55;
const PEAK_OVER_LEVEL_DB = 30; // of the strongest band, over the level of a loud frame
const LEAST_LEVEL_DB = 30; // over one step of 16-bit audio; below it, a recording is drawn faint, as it sounds
const SPECTROGRAM_SECONDS = 60;

const HANN = Float32Array.from(
  { length: WINDOW_SAMPLES },
  (_, n) => Math.sin((Math.PI * (n + 0.5)) / WINDOW_SAMPLES) ** 2,
);
const COSINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, n) => Math.cos((2 * Math.PI * n) / FFT_SIZE));
const SINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, n) => Math.sin((2 * Math.PI * n) / FFT_SIZE));
const BIT_REVERSED = Uint8Array.from({ length: FFT_SIZE }, (_, n) =>
  parseInt([...n.toString(2).padStart(Math.log2(FFT_SIZE), "0")].reverse().join(""), 2),
);

// Cooley and Tukey's transform, in place, of values that are in bit-reversed order.
function transform(real, imaginary) {
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    for (let offset = 0; offset < half; offset++) {
      const cosine = COSINES[(offset * FFT_SIZE) / (2 * half)];
      const sine = SINES[(offset * FFT_SIZE) / (2 * half)];
      for (let even = offset; even < FFT_SIZE; even += 2 * half) {
        const odd = even + half;
        const turnedReal = cosine * real[odd] + sine * imaginary[odd];
        const turnedImaginary = cosine * imaginary[odd] - sine * real[odd];
        real[odd] = real[even] - turnedReal;
        imaginary[odd] = imaginary[even] - turnedImaginary;
        real[even] += turnedReal;
        imaginary[even] += turnedImaginary;
      }
    }
  }
}

// The level in decibels of the loud frames among some samples, after pre-emphasis.
function loudLevel(samples) {
  const frame = 320;
  const powers = new Float32Array(Math.ceil(samples.length / frame) || 1);
  for (let n = 1; n < samples.length; n++)
    powers[Math.floor(n / frame)] += (samples[n] - PRE_EMPHASIS * samples[n - 1]) ** 2;
  return 10 * Math.log10(powers.sort()[Math.floor(0.95 * powers.length)] / frame);
}

class Spectrogram {
  constructor(recording, sound) {
    Object.assign(this, { recording, sound });
    this.tiles = new RecentMap(120);
    this.level = LEAST_LEVEL_DB; // of the loudest chunk so far
    this.measured = new Set();
  }

  // Returns false if some of the sound has not arrived.
  draw({ context, view, x, width, height, colours }) {
    const { recording, sound } = this;
    for (const number of recording.chunksIn(view.start, view.end)) {
      const chunk = this.measured.has(number) ? null : sound.chunks.peek(number);
      if (!chunk) continue;
      this.measured.add(number);
      this.level = Math.max(this.level, 3 * Math.round(loudLevel(chunk) / 3));
    }
    const samplesPerPixel = ((view.end - view.start) * recording.sampleRate) / width;
    const hop = 2 ** Math.max(2, Math.round(Math.log2(samplesPerPixel)));
    const tileSeconds = (TILE_COLUMNS * hop) / recording.sampleRate;
    let isWhole = true;
    for (let number = Math.floor(view.start / tileSeconds); number * tileSeconds < view.end; number++) {
      const tile = this.tiles.obtain(`${number} ${hop} ${this.level} ${colours.ink}`, () => ({}));
      tile.picture ??= this.paint(number, hop, colours.ink);
      const [left, right] = [number, number + 1].map((edge) => Math.round(x(edge * tileSeconds)));
      if (tile.picture) context.drawImage(tile.picture, left, 0, right - left, height);
      else isWhole = false;
    }
    return isWhole;
  }

  paint(number, hop, ink) {
    const first = number * TILE_COLUMNS * hop + hop / 2 - WINDOW_SAMPLES / 2 - 1;
    const samples = this.recording.peekSamples(this.sound, first, TILE_COLUMNS * hop + WINDOW_SAMPLES + 1);
    if (!samples) return null;
    const bands = FFT_SIZE / 2;
    const image = new ImageData(TILE_COLUMNS, bands);
    const pixels = image.data;
    const floor = this.level + PEAK_OVER_LEVEL_DB - RANGE_DB;
    const [real, imaginary] = [new Float32Array(FFT_SIZE), new Float32Array(FFT_SIZE)];
    for (let column = 0; column < TILE_COLUMNS; column++) {
      real.fill(0);
      imaginary.fill(0);
      for (let n = 0, at = column * hop; n < WINDOW_SAMPLES; n++, at++) {
        real[BIT_REVERSED[n]] = HANN[n] * (samples[at + 1] - PRE_EMPHASIS * samples[at]);
      }
      transform(real, imaginary);
      for (let band = 0; band < bands; band++) {
        const decibels = 10 * Math.log10(real[band] * real[band] + imaginary[band] * imaginary[band]);
        const opacity = 4 * ((bands - 1 - band) * TILE_COLUMNS + column) + 3;
        pixels[opacity] = (255 * (decibels - floor)) / RANGE_DB;
      }
    }
    const picture = element("canvas", { width: TILE_COLUMNS, height: bands });
    const context = picture.getContext("2d");
    context.putImageData(image, 0, 0);
    Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: ink });
    context.fillRect(0, 0, TILE_COLUMNS, bands);
    return picture;
  }
}

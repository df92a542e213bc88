// One recording's values, sound and mouth, which arrive in chunks as they are needed. recordings.py makes them.

const CHUNKS_KEPT = { frames: 60, overview: 400, mouth: 8, sound: 40 };
const LOADS_AT_ONCE = { frames: 2, overview: 1, mouth: 1, sound: 1 };

// Turns differences into values, in place.
function accumulate(values) {
  for (let index = 1; index < values.length; index++) values[index] += values[index - 1];
  return values;
}

class Chunks {
  constructor(path, kind, decode, onArrival) {
    Object.assign(this, { path, kind, decode, onArrival });
    this.entries = new RecentMap(CHUNKS_KEPT[kind]);
    this.loading = 0;
    this.error = null;
  }

  entry(number) {
    return this.entries.obtain(number, () => {
      const entry = {};
      this.loading++;
      entry.promise = load(`${this.path}/${number}`).then(this.decode);
      entry.promise
        .then(
          (value) => (entry.value = value),
          (error) => (this.error = error),
        )
        .then(() => {
          this.loading--;
          this.onArrival();
        });
      return entry;
    });
  }

  // The chunk if it is here. Few are asked for at once, so that a fast pan leaves no queue of stale requests.
  peek(number) {
    const mayLoad = !this.error && this.loading < LOADS_AT_ONCE[this.kind];
    return this.entries.has(number) || mayLoad ? this.entry(number).value : undefined;
  }
}

class Recording {
  // `onChange` is called when more of it has arrived.
  constructor(row, header, onChange) {
    Object.assign(this, header, { row, tiers: [] });
    const floats = async (response) => new Float32Array(await response.arrayBuffer());
    const samples = async (response) => accumulate(new Int16Array(await response.arrayBuffer()));
    const drawing = async (response) => {
      const mouth = await response.json();
      mouth?.parts.forEach((part) => (part.coordinates = part.changes.map(accumulate)));
      return mouth;
    };
    this.frames.chunks = new Chunks(`${row}/frames`, "frames", floats, onChange);
    this.overview.chunks = new Chunks(`${row}/overview`, "overview", floats, onChange);
    this.mouths = new Chunks(`${row}/mouth`, "mouth", drawing, onChange);
    this.sounds = header.sounds.map((title, number) => ({
      title,
      chunks: new Chunks(`${row}/sound${number}`, "sound", samples, onChange),
    }));
  }

  get allChunks() {
    return [this.frames.chunks, this.overview.chunks, this.mouths, ...this.sounds.map((sound) => sound.chunks)];
  }

  // The numbers of the chunks, of this many seconds each, that lie in a span.
  chunksIn(start, end, seconds = this.frames.seconds) {
    const last = Math.min(this.end, this.seconds);
    const [first, final] = [start, end].map((time) => Math.floor(clamp(time, this.start, last) / seconds));
    return Array.from({ length: final - first + 1 }, (_, index) => first + index);
  }

  // The values in a span: `column(index)` has one for each of `rate` a second from `start`, or NaN.
  stretch(start, end) {
    const level = end - start > this.overview.seconds ? this.overview : this.frames;
    const first = Math.max(0, Math.floor(start * level.rate));
    const count = Math.ceil(end * level.rate) - first + 1;
    const numbers = this.chunksIn(first / level.rate, (first + count) / level.rate, level.seconds);
    const chunks = numbers.map((number) => level.chunks.peek(number));
    const column = (index) => {
      const values = new Float32Array(count).fill(NaN);
      chunks.forEach((chunk, place) => {
        if (!chunk || index === null) return;
        const rows = chunk.length / this.columns;
        const own = chunk.subarray(index * rows, (index + 1) * rows);
        copyInto(values, own, numbers[place] * level.seconds * level.rate - first);
      });
      return values;
    };
    return { start: first / level.rate, rate: level.rate, isOverview: level === this.overview, column };
  }

  // A function from a column to its value in the nearest frame; null until that has arrived.
  frameAt(time) {
    const { rate, seconds, chunks } = this.frames;
    const frame = Math.round(Math.min(time, this.end, this.seconds) * rate);
    const chunk = chunks.peek(Math.floor(frame / (rate * seconds)));
    return chunk ? (column) => chunk[(column * chunk.length) / this.columns + (frame % (rate * seconds))] : null;
  }

  // Samples from the `first` on, out of the chunks with these `numbers`.
  joinSamples(chunks, numbers, first, count) {
    const samples = new Int16Array(count);
    const chunkSamples = this.frames.seconds * this.sampleRate;
    chunks.forEach((chunk, place) => copyInto(samples, chunk, numbers[place] * chunkSamples - first));
    return samples;
  }

  // Null until they have all arrived.
  peekSamples(sound, first, count) {
    const numbers = this.chunksIn(first / this.sampleRate, (first + count) / this.sampleRate);
    const chunks = numbers.map((number) => sound.chunks.peek(number));
    return chunks.every(Boolean) ? this.joinSamples(chunks, numbers, first, count) : null;
  }

  async samples(sound, start, end) {
    const numbers = this.chunksIn(start, end);
    const chunks = await Promise.all(numbers.map((number) => sound.chunks.entry(number).promise));
    const [first, last] = [start, end].map((time) => Math.round(time * this.sampleRate));
    return this.joinSamples(chunks, numbers, first, last - first);
  }
}

// Like `target.set`, but whatever would lie outside the target is left out.
function copyInto(target, source, offset) {
  const [from, to] = [Math.max(0, -offset), Math.min(source.length, target.length - offset)];
  if (to > from) target.set(source.subarray(from, to), offset + from);
}

// The index of the first [start, end, text] that starts after a time.
function firstAfter(intervals, time) {
  let [low, high] = [0, intervals.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (intervals[middle][0] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

function intervalAt(intervals, time) {
  const interval = intervals[firstAfter(intervals, time) - 1];
  return interval && time < interval[1] ? interval : undefined;
}

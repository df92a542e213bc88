// The strips that share the time axis: a ruler, spectrograms, label tiers and channels. Text keeps its size in them.

const GUTTER = 40; // pixels left of the time axis; page.css has the same
const PIXELS_PER_TICK = 80;
const LEAST_LABEL_PIXELS = 4;

// 1, 2 or 5 times a power of ten, and at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999);
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

const decimalsOf = (step) => clamp(Math.ceil(-Math.log10(step) - 1e-6), 0, 12);

// `paint` is given a scene: the context, whose origin is the view's start, `x` from a time to a pixel, and so on.
class Lane {
  constructor(kind, height, paint, name = "", meaning = "") {
    Object.assign(this, { height, paint });
    this.canvas = element("canvas", { ariaHidden: "true" });
    this.context = this.canvas.getContext("2d");
    this.canvas.style.height = `${height}px`;
    this.reading = element("output", { ariaLive: "off" });
    const words = element("span", { title: meaning }, meaning.split(/[:;]/)[0]);
    const caption = element("div", { className: `caption ${kind}` }, element("b", {}, name), words, this.reading);
    this.element = element("div", { className: `lane ${kind}` }, ...(name ? [caption] : []), this.canvas);
  }

  draw(shared) {
    const { canvas, context, height } = this;
    const size = [shared.width + GUTTER, height].map((pixels) => Math.round(pixels * shared.density));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    context.setTransform(shared.density, 0, 0, shared.density, GUTTER * shared.density, 0);
    context.clearRect(-GUTTER, 0, shared.width + GUTTER + 1, height + 1);
    Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle", textAlign: "center" });
    context.save();
    const marks = this.paint({ ...shared, context, height }) ?? [];
    context.restore();
    context.clearRect(-GUTTER, 0, GUTTER, height);
    Object.assign(context, { fillStyle: shared.colours.faint, textAlign: "right" });
    for (const [y, text] of marks) context.fillText(text, -4, clamp(y, 6, height - 6), GUTTER - 4);
    context.fillStyle = shared.colours.rule;
    context.fillRect(0, height - 1, shared.width, 1);
  }
}

function rulerLane() {
  return new Lane("ruler", 22, ({ context, view, x, width, colours }) => {
    const least = ((view.end - view.start) * PIXELS_PER_TICK) / width;
    const step = least > 30 ? 60 * roundStep(least / 60) : least > 20 ? 30 : roundStep(least);
    context.fillStyle = colours.faint;
    for (const time of ticks(view.start, view.end, step)) {
      const text = clockTime(time, decimalsOf(step));
      const half = context.measureText(text).width / 2;
      context.fillRect(x(time) - 0.5, 16, 1, 6);
      context.fillText(text, clamp(x(time), half, width - half), 8);
    }
    return [[8, view.end < 60 ? "s" : "min:s"]];
  });
}

function spectrogramLane(recording, sound) {
  const spectrogram = new Spectrogram(recording, sound);
  const paint = (scene) => {
    const { context, view, width, height, colours } = scene;
    let message = `Zoom in to ${SPECTROGRAM_SECONDS} s for the spectrogram`;
    if (view.end - view.start <= SPECTROGRAM_SECONDS) message = spectrogram.draw(scene) ? "" : "Reading the sound…";
    context.fillStyle = colours.faint;
    context.fillText(sound.chunks.error ? "No sound" : message, width / 2, height / 2);
    return [2, 4, 6].map((kilohertz) => [height * (1 - (2000 * kilohertz) / recording.sampleRate), `${kilohertz} kHz`]);
  };
  return new Lane("sound", 110, paint, sound.title, "spectrogram");
}

// The intervals that reach into the view; none if they are too many to tell apart.
function visibleIntervals(intervals, { view, width }) {
  const [first, last] = [Math.max(0, firstAfter(intervals, view.start) - 1), firstAfter(intervals, view.end)];
  return last - first > width / LEAST_LABEL_PIXELS ? null : intervals.slice(first, last);
}

function tierLane({ name, intervals }) {
  const paint = (scene) => {
    const { context, x, width, height, colours } = scene;
    const visible = visibleIntervals(intervals, scene);
    context.fillStyle = colours.faint;
    if (!visible) context.fillText("Zoom in for the labels", width / 2, height / 2);
    context.font = "13px system-ui, sans-serif";
    for (const [start, end, text] of visible ?? []) {
      const [left, right] = [Math.max(x(start), -1), Math.min(x(end), width + 1)];
      if (right < 0) continue;
      context.fillStyle = colours.stripe;
      context.fillRect(left, 0, right - left, height);
      context.fillStyle = colours.faint;
      for (const edge of [left, right]) context.fillRect(edge - 0.5, 0, 1, height);
      context.fillStyle = colours.ink;
      writeLabel(context, text, left, right - left - 2, height / 2 + 1);
    }
  };
  const lane = new Lane("tier", 24, paint, name);
  return Object.assign(lane, { intervals, read: (time) => intervalAt(intervals, time)?.[2] ?? "" });
}

// A label is narrowed a little, or else cut short, and is never made smaller.
function writeLabel(context, text, left, room, y) {
  if (room < LEAST_LABEL_PIXELS) return;
  const narrowest = 0.65;
  const fit = room / narrowest / context.measureText(text).width;
  const letters = [...text];
  const kept = Math.floor(fit * letters.length) - 2;
  if (fit < 1 && kept < 1) return;
  context.fillText(fit < 1 ? `${letters.slice(0, kept).join("")}…` : text, left + 1 + room / 2, y, room);
}

// Runs of [x, y] between gaps. Where several values fall on one pixel, only the least and the greatest are kept.
function curvePoints(values, stretch, x, y) {
  const pixelsPerValue = x(stretch.start + 1 / stretch.rate) - x(stretch.start);
  const step = pixelsPerValue < 0.5 ? Math.floor(1 / pixelsPerValue) : 1;
  const runs = [[]];
  for (let first = 0; first < values.length; first += step) {
    let least = Infinity;
    let greatest = -Infinity;
    for (let index = first; index < first + step; index++) {
      if (values[index] < least) least = values[index];
      if (values[index] > greatest) greatest = values[index];
    }
    const across = x(stretch.start + (first + (step - 1) / 2) / stretch.rate);
    if (least <= greatest) runs.at(-1).push([across, y(least), y(greatest)]);
    else if (runs.at(-1).length) runs.push([]);
  }
  return runs;
}

function strokeRuns(context, runs, colour, dashes = []) {
  const isDense = runs.some((run) => run.some(([, least, greatest]) => least !== greatest));
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5, lineJoin: "bevel" });
  if (isDense) return runs.forEach((run) => fillRanges(context, run));
  context.setLineDash(dashes);
  context.beginPath();
  for (const run of runs.filter((points) => points.length)) {
    context.moveTo(run[0][0] - 0.5, run[0][1]);
    for (const [across, up] of run) context.lineTo(across, up);
  }
  context.stroke();
}

// A bar for each pixel's range, which reaches its neighbour's. Stroking such a zigzag would take far longer.
function fillRanges(context, run) {
  run.forEach(([across, least, greatest], index) => {
    const [, lastLeast, lastGreatest] = run[Math.max(index - 1, 0)];
    const [top, bottom] = [Math.min(greatest, lastLeast), Math.max(least, lastGreatest)];
    context.fillRect(across - 0.6, top - 0.6, 1.2, bottom - top + 1.2);
  });
}

function fillBand(context, lowRuns, highRuns, colour) {
  context.fillStyle = colour;
  context.beginPath();
  lowRuns.forEach((run, index) => {
    if (!run.length || !highRuns[index]) return;
    context.moveTo(run[0][0], run[0][1]);
    for (const [across, least] of run) context.lineTo(across, least);
    for (const [across, , greatest] of highRuns[index].toReversed()) context.lineTo(across, greatest);
  });
  context.fill();
}

// [start, end] of each stretch without speech.
function silences(stretch, speechColumn) {
  const found = [];
  const speech = stretch.isOverview ? [] : stretch.column(speechColumn);
  for (let index = 0; index < speech.length; index++) {
    if (speech[index] !== 0) continue;
    const time = stretch.start + (index - 0.5) / stretch.rate;
    if (speech[index - 1] !== 0) found.push([time]);
    found.at(-1)[1] = time + 1 / stretch.rate;
  }
  return found;
}

function channelLane(channel) {
  const paint = ({ context, x, width, height, colours, stretch, silent, boundaries, withIntervals }) => {
    const [values, truth] = [stretch.column(channel.value), stretch.column(channel.truth)];
    widenRange(channel.range, values, channel.offset);
    widenRange(channel.range, truth, 0);
    const [low, high] = channel.range;
    const y = (value) => (height * (high - value)) / (high - low);
    const estimatePoints = (series) => curvePoints(series, stretch, x, (value) => y(value + channel.offset));
    context.fillStyle = colours.rule;
    for (const time of boundaries) context.fillRect(x(time) - 0.25, 0, 0.5, height);
    if (withIntervals && channel.low !== null) {
      const [lows, highs] = [channel.low, channel.high].map((column) => estimatePoints(stretch.column(column)));
      fillBand(context, lows, highs, colours.band);
    }
    context.fillStyle = colours.veil;
    for (const [start, end] of silent) context.fillRect(x(start), 0, Math.min(x(end), width) - x(start), height);
    if (channel.truth !== null) strokeRuns(context, curvePoints(truth, stretch, x, y), colours.ink);
    strokeRuns(context, estimatePoints(values), colours.curve, channel.truth === null ? [] : [5, 2]);
    return axisMarks(low, high).map(([value, text]) => [y(value), text]);
  };
  const meaning = channel.fused ? `fused with a measurement, ${channel.meaning}` : channel.meaning;
  return Object.assign(new Lane("channel", 56, paint, channel.name, meaning), { channel });
}

// Two or three round values, far enough apart to be read.
function axisMarks(low, high) {
  const step = roundStep((high - low) / 6);
  const all = ticks(low, high, step);
  const kept = all.length > 3 ? ticks(low, high, 2 * step) : all;
  return kept.map((value) => [value, value.toFixed(decimalsOf(step))]);
}

// An axis starts from a sample of the recording, so it may have to grow. It never shrinks, which would make a pan jump.
function widenRange(range, values, offset) {
  const margin = 0.05 * (range[1] - range[0]);
  for (let index = 0; index < values.length; index++) {
    const value = values[index] + offset;
    if (value < range[0] && value > -Infinity) range[0] = value - margin;
    if (value > range[1] && value < Infinity) range[1] = value + margin;
  }
}

// Such as "8.31 mm (6.10 to 10.52)". `frame` gives a column's value.
function describeValue(channel, frame) {
  const decimals = Math.max(1, decimalsOf((channel.range[1] - channel.range[0]) / 300));
  const text = (column, offset = channel.offset) =>
    Number.isNaN(frame(column)) ? "none" : (frame(column) + offset).toFixed(decimals);
  let said = Number.isNaN(frame(channel.value)) ? "none" : `${text(channel.value)} ${channel.unit}`.trim();
  if (channel.low !== null && channel.high !== null) said += ` (${text(channel.low)} to ${text(channel.high)})`;
  return channel.truth === null ? said : `${said}, ${channel.fused ? "measured" : "truth"} ${text(channel.truth, 0)}`;
}

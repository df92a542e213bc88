// What is in view: the recording, the span of time, the cursor and the selection.

const USUAL_PIXELS_PER_SECOND = 200; // at which most phones have room for their labels
const LEAST_VIEW_SECONDS = 0.05;
const MOST_FRAMES_PER_PIXEL = 3; // beyond which an interval could not be told from its curve
const COLOURS = ["ink", "faint", "rule", "stripe", "curve", "band", "veil"];

class Viewer {
  constructor(catalogue) {
    this.names = catalogue.names;
    this.recording = null;
    this.view = { start: 0, end: 1 };
    this.cursor = 0;
    this.selection = null; // [start, end]
    this.lanes = [];
    this.chosen = new Map(); // whether to draw a channel, where the user has said
    this.table = new RecordingTable(catalogue, (row) => this.visit(row).then(() => this.bringIntoView()));
    this.player = new Player(
      (time) => this.follow(time),
      (hasEnded) => this.afterPlaying(hasEnded),
    );
  }

  // Opens a recording as a step that Back undoes.
  async visit(row) {
    if (row === undefined || row === this.recording?.row) return;
    this.rememberPlace();
    history.pushState(null, "", `#${new URLSearchParams({ name: this.names[row] })}`);
    await this.open(row);
  }

  bringIntoView() {
    byId("stage").focus({ preventScroll: true });
    byId("viewer").scrollIntoView();
  }

  // The address names the recording and the span, so that it can be kept as a link.
  rememberPlace() {
    clearTimeout(this.addressTimer);
    if (!this.recording) return;
    const [start, end] = [this.view.start, this.view.end].map((time) => time.toFixed(2));
    history.replaceState(null, "", `#${new URLSearchParams({ name: this.names[this.recording.row], start, end })}`);
  }

  async openAddress() {
    clearTimeout(this.addressTimer);
    const place = new URLSearchParams(location.hash.slice(1));
    const named = this.names.indexOf(place.get("name"));
    const row = named >= 0 && this.table.canOpen(named) ? named : this.table.held ? [...this.table.held][0] : 0;
    if (row === undefined) return (byId("viewer").hidden = true);
    if (row !== this.recording?.row) await this.open(row);
    const [start, end] = ["start", "end"].map((key) => parseFloat(place.get(key)));
    if (row !== this.recording?.row || row !== named || !Number.isFinite(start)) return;
    this.show(start, end > start && Number.isFinite(end) ? end : start + this.usualLength);
    this.moveCursor(this.view.start);
  }

  async open(row) {
    this.player.stop();
    this.recording = null;
    this.table.mark(row);
    setText(byId("title"), this.names[row]);
    setText(byId("problem"), "");
    byId("previous").disabled = this.table.neighbour(-1) === undefined;
    byId("next").disabled = this.table.neighbour(1) === undefined;
    const header = await loadJson(`${row}/header`).catch((error) => ({ error }));
    if (this.table.current !== row) return;
    byId("curves").hidden = Boolean(header.error);
    if (header.error) {
      byId("notes").replaceChildren();
      byId("mouth").hidden = true;
      return complain(header.error);
    }
    const recording = new Recording(row, header, () => this.redrawSoon());
    this.recording = recording;
    this.spectrograms = recording.sounds.map((sound) => spectrogramLane(recording, sound));
    this.selection = null;
    this.arrange();
    const isShort = recording.end - recording.start < 1.5 * this.usualLength;
    const start = isShort ? recording.start : recording.firstSpeech - 0.2;
    this.show(start, isShort ? recording.end : start + this.usualLength);
    this.cursor = this.view.start;
    this.draw(); // which asks for the curves, ahead of the labels
    this.labelsLoaded = loadJson(`${row}/labels`).then(({ tiers, notes }) => {
      recording.tiers = tiers;
      recording.notes.push(...notes);
      if (this.recording === recording) this.arrange();
    }, complain);
  }

  // Builds all that differs between recordings.
  arrange() {
    const { recording } = this;
    const { start, end, seconds } = recording;
    const part = `This file holds ${clockTime(start)} to ${clockTime(end)} of its ${clockTime(seconds)}.`;
    const notes = [...recording.notes, ...(end - start < seconds ? [part] : [])];
    byId("notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
    const playButton = (sound) => element("button", { onclick: () => this.togglePlaying(sound) });
    byId("play-buttons").replaceChildren(...recording.sounds.map(playButton));
    byId("play-buttons").hidden = byId("sound-menus").hidden = !recording.sounds.length;
    const keys = [
      [
        recording.truth ? "estimate dashed" : "estimate",
        recording.channels.some((channel) => channel.fused) ? "estimate, fused where marked" : "estimate",
      ],
      ["interval", `${Math.round(100 * recording.coverage)}% interval`],
      recording.truth ? ["truth", recording.truth] : ["silence", "no speech"],
    ];
    byId("legend").replaceChildren(...keys.map(([className, text]) => element("span", { className }, text)));
    this.readings = recording.channels.map(() => element("output", { ariaLive: "off" }));
    byId("channel-list").replaceChildren(
      ...recording.channels.map((channel, index) => this.channelChoice(channel, index)),
    );
    this.arrangeLanes();
  }

  isDrawn(channel) {
    return this.chosen.get(channel.name) ?? channel.drawn;
  }

  channelChoice(channel, index) {
    const box = element("input", { type: "checkbox", checked: this.isDrawn(channel) });
    box.addEventListener("change", () => {
      this.chosen.set(channel.name, box.checked);
      this.arrangeLanes();
    });
    const [name, meaning] = [element("b", {}, channel.name), element("small", {}, channel.meaning)];
    return element("label", {}, box, name, this.readings[index], meaning);
  }

  arrangeLanes() {
    const { tiers, channels } = this.recording;
    const curves = channels.filter((channel) => this.isDrawn(channel)).map(channelLane);
    this.lanes = [rulerLane(), ...this.spectrograms, ...tiers.map(tierLane), ...curves, rulerLane()];
    byId("lanes").replaceChildren(...this.lanes.map((lane) => lane.element));
    this.redrawSoon();
  }

  get length() {
    return this.view.end - this.view.start;
  }

  get usualLength() {
    return Math.max(1, byId("stage").clientWidth / USUAL_PIXELS_PER_SECOND);
  }

  show(start, end) {
    const { recording } = this;
    const length = Math.min(Math.max(end - start, LEAST_VIEW_SECONDS), recording.end - recording.start);
    const first = clamp(start, recording.start, recording.end - length);
    this.view = { start: first, end: first + length };
    // The values and Play are for what is in view.
    if (!this.selection && !this.player.playing) this.cursor = clamp(this.cursor, first, first + length);
    this.redrawSoon();
  }

  pan(seconds) {
    this.show(this.view.start + seconds, this.view.end + seconds);
  }

  // Around a time, which by default is the cursor's if that is in view.
  zoom(factor, fixed = this.isInView(this.cursor) ? this.cursor : this.view.start + this.length / 2) {
    const scale = Math.max(factor, LEAST_VIEW_SECONDS / this.length);
    this.show(fixed - scale * (fixed - this.view.start), fixed + scale * (this.view.end - fixed));
  }

  isInView(time) {
    return this.view.start <= time && time <= this.view.end + 1e-9;
  }

  // With an `anchor`, all between that and the cursor is selected.
  moveCursor(time, anchor = time) {
    const [to, from] = [time, anchor].map((end) => clamp(end, this.recording.start, this.recording.end));
    this.player.stop();
    this.cursor = to;
    this.selection = Math.abs(to - from) < 1e-6 ? null : [Math.min(from, to), Math.max(from, to)];
    if (!this.isInView(to)) this.pan(to - this.view.start - this.length / 2);
    this.drawCursor();
  }

  // Selects a span, with some of what surrounds it in view.
  reveal([start, end]) {
    const length = Math.max(Math.min(this.length, this.usualLength), 1.2 * (end - start));
    if (!this.isInView(start) || !this.isInView(end) || this.length > 2 * this.usualLength) {
      this.show((start + end - length) / 2, (start + end + length) / 2);
    }
    this.moveCursor(start, end);
  }

  // The selection, or else from the cursor on.
  togglePlaying(sound) {
    const { recording, player } = this;
    const wasPlaying = player.playing?.sound;
    player.stop();
    if (!sound || sound === wasPlaying) return;
    const from = this.cursor < recording.end - 0.02 ? this.cursor : recording.start;
    const [start, end] = this.selection ?? [from, recording.end];
    this.playedFrom = start;
    player.play(recording, sound, start, end);
    this.drawCursor();
  }

  // The view turns a page when the cursor leaves it, unless the user has panned away.
  follow(time) {
    const wasInView = this.isInView(this.cursor);
    this.cursor = Math.min(time, this.recording.end);
    if (wasInView && !this.isInView(this.cursor)) this.pan(this.cursor - this.view.start);
    this.drawCursor();
  }

  afterPlaying(hasEnded) {
    if (hasEnded) this.follow(this.playedFrom);
    this.drawCursor();
  }

  redrawSoon() {
    this.pendingFrame ||= requestAnimationFrame(() => {
      this.pendingFrame = 0;
      this.draw();
    });
  }

  draw(density = devicePixelRatio) {
    const { recording, view } = this;
    const width = byId("stage").clientWidth - GUTTER;
    if (!recording || width <= 0) return;
    const style = getComputedStyle(document.documentElement);
    const colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
    const scale = width / this.length;
    const x = (time) => (time - view.start) * scale;
    const stretch = recording.stretch(view.start, view.end);
    const finest = recording.tiers.reduce(
      (most, tier) => (tier.intervals.length > most.length ? tier.intervals : most),
      [],
    );
    const boundaries = new Set(
      visibleIntervals(finest, { view, width: width / 3 })?.flatMap(([start, end]) => [start, end]),
    );
    const silent = recording.truth ? [] : silences(stretch, recording.speech); // the truth shows where an estimate means little
    const withIntervals =
      byId("intervals").checked && this.length * recording.frames.rate < MOST_FRAMES_PER_PIXEL * width;
    this.lanes.forEach((lane) =>
      lane.draw({ view, width, density, x, colours, stretch, silent, boundaries, withIntervals }),
    );
    const last = recording.end - this.length;
    Object.assign(byId("position"), {
      min: recording.start,
      max: last,
      value: view.start,
      disabled: last - recording.start < 1e-6,
    });
    this.drawCursor();
    const failed = recording.allChunks.find((chunks) => chunks.error);
    if (failed) complain(failed.error);
    byId("stage").setAttribute(
      "aria-busy",
      recording.allChunks.some((chunks) => chunks.loading),
    );
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(() => this.rememberPlace(), 500); // browsers limit how often it may change
  }

  // All that changes with the cursor. The canvases are left as they are.
  drawCursor() {
    const { recording, cursor, selection } = this;
    if (!recording) return;
    const percent = (time) => clamp((100 * (time - this.view.start)) / this.length, -1, 101);
    const [left, right] = (selection ?? [0, 0]).map(percent);
    byId("cursor").style.left = `${percent(cursor)}%`;
    Object.assign(byId("selection").style, { left: `${left}%`, width: `${right - left}%` });
    byId("zoom-selection").disabled = !selection;
    const ends = selection?.map((time) => clockTime(time, 3)).join(" to ");
    setText(byId("selected"), selection ? `Selected: ${ends} (${(selection[1] - selection[0]).toFixed(3)} s)` : "");
    if (document.activeElement !== byId("time")) byId("time").value = clockTime(cursor);
    recording.sounds.forEach((sound, index) => {
      const action = this.player.playing?.sound === sound ? "Stop" : "Play";
      setText(
        byId("play-buttons").children[index],
        index || sound.title !== "recording" ? `${action} ${sound.title}` : action,
      );
    });
    const frame = recording.frameAt(cursor);
    const read = (channel) => (frame ? describeValue(channel, frame) : "");
    this.lanes.forEach((lane) =>
      setText(lane.reading, lane.channel ? read(lane.channel) : (lane.read?.(cursor) ?? "")),
    );
    recording.channels.forEach((channel, index) => setText(this.readings[index], read(channel)));
    drawMouth(recording, cursor);
  }
}

// The pointer, the keyboard, the buttons and the printer; and the page's start.

const DRAG_PIXELS = 4; // a shorter movement is a click
const WHEEL_LINE_PIXELS = 16;

function timeAtPointer(viewer, event) {
  const box = byId("overlay").getBoundingClientRect();
  return viewer.view.start + viewer.length * clamp((event.clientX - box.left) / box.width, 0, 1);
}

// A mouse drags out a selection, and a finger pans.
function listenToPointer(viewer) {
  const stage = byId("stage");
  const secondsPerPixel = () => viewer.length / byId("overlay").clientWidth;
  let press = null;
  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !viewer.recording) return;
    const lane = viewer.lanes.find((one) => one.element.contains(event.target));
    press = { x: event.clientX, time: timeAtPointer(viewer, event), start: viewer.view.start, lane, isDrag: false };
    stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", (event) => {
    if (!press || !viewer.recording) return;
    press.isDrag ||= Math.abs(event.clientX - press.x) >= DRAG_PIXELS;
    if (!press.isDrag) return;
    if (event.pointerType !== "touch") viewer.moveCursor(timeAtPointer(viewer, event), press.time);
    else viewer.pan(press.start + (press.x - event.clientX) * secondsPerPixel() - viewer.view.start);
  });
  stage.addEventListener("pointerup", (event) => {
    if (press && !press.isDrag && viewer.recording) {
      const label = intervalAt(press.lane?.intervals ?? [], press.time);
      if (label) selectAndPlay(viewer, label);
      else viewer.moveCursor(press.time, event.shiftKey ? selectionAnchor(viewer) : press.time);
    }
    press = null;
  });
  stage.addEventListener("pointercancel", () => (press = null));
  const onWheel = (event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PIXELS;
    const isZoom = event.ctrlKey || event.metaKey;
    const isPan = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!viewer.recording || !(isZoom || isPan)) return; // the page scrolls
    event.preventDefault();
    if (isZoom) viewer.zoom(Math.exp(clamp((unit * event.deltaY) / 100, -0.4, 0.4)), timeAtPointer(viewer, event));
    else viewer.pan(unit * (event.deltaX || event.deltaY) * secondsPerPixel());
  };
  stage.addEventListener("wheel", onWheel, { passive: false });
}

function selectAndPlay(viewer, span) {
  viewer.reveal(span);
  viewer.togglePlaying(viewer.recording.sounds[0]);
}

// The end of the selection that stays put.
function selectionAnchor({ selection, cursor }) {
  return selection ? selection[Math.abs(cursor - selection[0]) < Math.abs(cursor - selection[1]) ? 1 : 0] : cursor;
}

function stepCursor(viewer, direction, isSelecting) {
  const { rate } = viewer.recording.frames;
  const frames = Math.max(1, Math.round((viewer.length * rate) / 600));
  const time = (Math.round(viewer.cursor * rate) + direction * frames) / rate;
  viewer.moveCursor(time, isSelecting ? selectionAnchor(viewer) : time);
}

function stepWord(viewer, direction) {
  const words = viewer.recording.tiers[0]?.intervals ?? [];
  const from = viewer.selection?.[0] ?? viewer.cursor - 1e-6;
  const word = direction > 0 ? words[firstAfter(words, from)] : words[firstAfter(words, from - 1e-6) - 1];
  if (word) viewer.reveal(word);
}

function listenToControls(viewer) {
  // These need no open recording.
  const general = {
    p: () => viewer.visit(viewer.table.neighbour(-1)),
    n: () => viewer.visit(viewer.table.neighbour(1)),
    "/": () => byId("word").focus(),
  };
  const onRecording = {
    " ": () => viewer.togglePlaying(viewer.recording.sounds[0]),
    r: () => viewer.togglePlaying(viewer.recording.sounds[1]),
    "+": () => viewer.zoom(0.5),
    "=": () => viewer.zoom(0.5),
    "-": () => viewer.zoom(2),
    z: () => viewer.selection && viewer.show(...viewer.selection),
    a: () => viewer.show(viewer.recording.start, viewer.recording.end),
    ",": () => stepWord(viewer, -1),
    ".": () => stepWord(viewer, 1),
    escape: () => viewer.moveCursor(viewer.cursor),
    arrowleft: (event) => stepCursor(viewer, -1, event.shiftKey),
    arrowright: (event) => stepCursor(viewer, 1, event.shiftKey),
    pageup: () => viewer.pan(-0.8 * viewer.length),
    pagedown: () => viewer.pan(0.8 * viewer.length),
    home: () => viewer.moveCursor(viewer.recording.start),
    end: () => viewer.moveCursor(viewer.recording.end),
  };
  const actionOf = (key) => general[key] ?? (viewer.recording && onRecording[key]);

  // Keys act while the focus is in the viewer, and never take one that the focused control uses itself.
  byId("viewer").addEventListener("keydown", (event) => {
    const action = actionOf(event.key.toLowerCase());
    const isTyping = event.target.matches("input, select");
    const isPressing = event.key === " " && event.target.matches("button, summary");
    if (!action || isTyping || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
    if (!viewer.player.playing) announce(viewer);
  });
  const buttons = { previous: "p", next: "n", "zoom-in": "+", "zoom-out": "-", "zoom-selection": "z", "zoom-all": "a" };
  for (const [id, key] of Object.entries(buttons)) byId(id).addEventListener("click", () => actionOf(key)?.());

  byId("intervals").addEventListener("change", () => viewer.redrawSoon());
  byId("position").addEventListener("input", (event) => viewer.pan(event.target.value - viewer.view.start));
  byId("time").addEventListener("change", ({ target }) => {
    const parts = target.value.replace(",", ".").replace(/s\s*$/, "").split(":").map(Number);
    const time = parts.reduce((earlier, part) => 60 * earlier + part);
    target.setCustomValidity(Number.isFinite(time) ? "" : "Give seconds, or minutes:seconds.");
    if (!target.reportValidity()) return;
    byId("stage").focus({ preventScroll: true });
    viewer.moveCursor(time);
  });
}

// For a screen reader.
function announce(viewer) {
  const lanes = viewer.lanes.filter((lane) => lane.reading.textContent);
  const values = lanes.map((lane) => `${lane.element.querySelector("b").textContent} ${lane.reading.textContent}`);
  setText(byId("announcement"), [`${viewer.cursor.toFixed(2)} seconds`, ...values].join("; "));
}

// Paper gets every row and column, and light colours.
function listenToPrinter(viewer) {
  const printDensity = 3;
  let limit = null;
  addEventListener("beforeprint", () => {
    if (limit !== null) return;
    limit = viewer.table.limit;
    viewer.table.show(Infinity);
    document.querySelectorAll(".scroll").forEach((box) => box.after(...paperCopies(box.firstElementChild)));
    document.documentElement.classList.add("printing");
    viewer.draw(printDensity);
  });
  addEventListener("afterprint", () => {
    document.querySelectorAll(".paper").forEach((copy) => copy.remove());
    document.documentElement.classList.remove("printing");
    viewer.table.show(limit ?? undefined);
    limit = null;
    viewer.draw();
  });
}

async function startPage() {
  document.querySelectorAll("table.scores").forEach(makeScoresSortable);
  const catalogue = await loadJson("catalogue");
  const viewer = new Viewer(catalogue);
  new WordSearch(catalogue, async (row, span) => {
    await viewer.visit(row);
    if (viewer.recording?.row !== row) return;
    selectAndPlay(viewer, span);
    if (byId("stage").getBoundingClientRect().top < 0) byId("viewer").scrollIntoView();
  });
  listenToPointer(viewer);
  listenToControls(viewer);
  listenToPrinter(viewer);
  addEventListener("popstate", () => viewer.openAddress());
  new ResizeObserver(() => viewer.redrawSoon()).observe(byId("stage"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => viewer.redrawSoon());
  await viewer.openAddress();
  if (!document.querySelector("table.scores")) byId("stage").focus({ preventScroll: true });
  viewer.detailsLoaded = loadDetails(viewer).catch(complain);
  return viewer;
}

// Reading a large folder's details keeps the server busy, so the recording goes first.
async function loadDetails({ recording, cursor, table }) {
  if (recording) {
    const [number] = recording.chunksIn(cursor, cursor);
    const inView = recording.allChunks.filter((chunks) => chunks !== recording.overview.chunks);
    await Promise.allSettled(inView.map((chunks) => chunks.entry(number).promise));
  }
  table.fill(await loadJson("details"));
}

const pageReady = startPage().catch(complain);

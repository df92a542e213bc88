// The moving mouth, or the sensors as dots.

// Quadratic arcs through the midpoints between the control points, which are given as x, y, x, y and so on.
function outline(points) {
  const at = (index) => points[index % points.length];
  const middle = (index) => `${(at(index) + at(index + 2)) / 2} ${(at(index + 1) + at(index + 3)) / 2}`;
  let path = `M${middle(points.length - 2)}`;
  for (let index = 0; index < points.length; index += 2) path += `Q${at(index)} ${at(index + 1)} ${middle(index)}`;
  return `${path}Z`;
}

function drawMouth(recording, time) {
  const [number] = recording.chunksIn(time, time);
  const mouth = recording.mouths.peek(number);
  if (mouth === undefined) return; // the last drawing stays until this one arrives
  byId("mouth").hidden = mouth === null;
  if (mouth === null) return;
  const svg = byId("mouth").firstElementChild;
  const shape = (tag) => document.createElementNS(svg.namespaceURI, tag);
  if (svg.children.length !== 2 * mouth.parts.length) {
    svg.replaceChildren(...mouth.parts.flatMap(() => [shape("path"), shape("text")]));
  }
  svg.setAttribute("viewBox", `0 0 ${mouth.size} ${mouth.size}`);
  const caption = mouth.sensors
    ? "Estimated sensor positions."
    : "The estimate in a model tract, not the speaker's own.";
  setText(byId("mouth-caption"), caption);
  const frame = (time - number * recording.frames.seconds) * mouth.rate;
  const between = (values) => {
    const [before, after] = [0, 1].map((step) => values[Math.min(Math.floor(frame) + step, values.length - 1)]);
    return Math.round(before + (frame % 1) * (after - before));
  };
  mouth.parts.forEach((part, index) => {
    const [path, label] = [svg.children[2 * index], svg.children[2 * index + 1]];
    const points = part.coordinates.map(between);
    path.setAttribute("fill", part.fill);
    path.setAttribute("d", outline(points));
    setText(label, mouth.sensors ? part.name : "");
    label.setAttribute("x", points[0]);
    label.setAttribute("y", points[1]);
  });
}

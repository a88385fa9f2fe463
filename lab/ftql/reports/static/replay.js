// Animates the data of pages/replay.py. It follows players.js in the same script element.

const FRAME_MILLISECONDS = 150;
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_UNIT = 100; // the side of a path's polygon

const replay = JSON.parse(document.querySelector("main").dataset.replay);
const slider = document.getElementById("position");
const toggleButton = document.getElementById("toggle");
const lastFrameIndex = replay.frames.length - 1;
let playbackTimer = null;

function appendSvgElement(parent, tagName, attributes = {}) {
  const element = parent.appendChild(document.createElementNS(SVG_NAMESPACE, tagName));
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  return element;
}

function toSvgPoint([x, y]) {
  return [SVG_UNIT * x, SVG_UNIT * (1 - y)];
}

/** Add a panel for `path`, and return a function that draws it up to a round. */
function createPathPanel(path) {
  const panel = document.querySelector("main").appendChild(createElement("section", "panel"));
  panel.append(createElement("h2", "", path.title));
  const svg = appendSvgElement(panel, "svg", { viewBox: "-4 -10 108 122", role: "img", "aria-label": path.title });
  const vertices = path.vertices.map(toSvgPoint);
  appendSvgElement(svg, "polygon", { points: vertices.join(" ") });
  vertices.forEach(([x, y], index) => {
    const anchor = { 0: "start", [SVG_UNIT]: "end" }[x] ?? "middle"; // so that long labels fit
    const attributes = { x, y: y === SVG_UNIT ? y + 8 : y - 4, "text-anchor": anchor };
    appendSvgElement(svg, "text", attributes).textContent = path.labels[index];
  });
  const line = appendSvgElement(svg, "polyline");
  const marker = appendSvgElement(svg, "circle");
  return (round) => {
    const points = path.points.filter((_, index) => path.rounds[index] <= round).map(toSvgPoint);
    line.setAttribute("points", points.join(" "));
    const [x, y] = points.at(-1) ?? [0, 0];
    marker.setAttribute("cx", x);
    marker.setAttribute("cy", y);
    marker.setAttribute("r", points.length > 0 ? 2 : 0);
  };
}

const pathRenderers = replay.paths.map(createPathPanel);

function showFrame(frameIndex) {
  const round = replay.rounds[frameIndex];
  slider.value = frameIndex;
  document.getElementById("round").textContent = `Round ${round.toLocaleString("en")}`;
  renderPlayers(document.getElementById("players"), replay.player_list, replay.frames[frameIndex]);
  pathRenderers.forEach((renderPath) => renderPath(round));
}

function pausePlayback() {
  clearInterval(playbackTimer);
  playbackTimer = null;
  toggleButton.textContent = "Play";
}

function showNextFrame() {
  if (slider.valueAsNumber < lastFrameIndex) {
    showFrame(slider.valueAsNumber + 1);
  } else {
    pausePlayback();
  }
}

function startPlayback() {
  if (slider.valueAsNumber === lastFrameIndex) {
    showFrame(0);
  }
  playbackTimer = setInterval(showNextFrame, FRAME_MILLISECONDS);
  toggleButton.textContent = "Pause";
}

toggleButton.addEventListener("click", () => (playbackTimer === null ? startPlayback() : pausePlayback()));
slider.addEventListener("input", () => {
  pausePlayback();
  showFrame(slider.valueAsNumber);
});
slider.max = lastFrameIndex;
document.getElementById("players-note").textContent = describePlayerLayout(replay.player_list);
showFrame(0);

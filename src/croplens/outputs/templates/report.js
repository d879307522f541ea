"use strict";
const element = (id) => document.getElementById(id);
const maps = JSON.parse(element("maps").textContent);
const canvas = element("map");
const pen = canvas.getContext("2d");
let shown, view, chosen, drag, frame;

function unpack({ type, data }) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new (type === "single" ? Float32Array : Float64Array)(bytes.buffer);
}

function show(source) {
  const picture = new Image();
  picture.onload = () => {
    const columns = Object.entries(source.columns).map(([name, packed]) => [name, unpack(packed)]);
    const paths = source.paths.map((path) => new Path2D(path));
    shown = { ...source, picture, paths, packed: source.columns, columns: Object.fromEntries(columns) };
    choose(-1);
    fit();
  };
  picture.src = source.picture;
}

function fit() {
  const { width, height } = shown.picture;
  const zoom = Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
  view = { zoom, x: (canvas.clientWidth - width * zoom) / 2, y: (canvas.clientHeight - height * zoom) / 2 };
  redraw();
}

// Left, top, width and height of a box on the screen.
function onScreen(i) {
  const { xmin, ymin, xmax, ymax } = shown.columns;
  const across = shown.factors[0] * view.zoom, down = shown.factors[1] * view.zoom;
  return [view.x + xmin[i] * across, view.y + ymin[i] * down,
          (xmax[i] - xmin[i]) * across, (ymax[i] - ymin[i]) * down];
}

// A row's own outline if it has one, and otherwise its box.
function trace(i, filled) {
  if (!shown.paths.length) return pen.strokeRect(...onScreen(i));
  pen.save();
  pen.transform(view.zoom, 0, 0, view.zoom, view.x, view.y);
  pen.lineWidth /= view.zoom;
  pen.stroke(shown.paths[i]);
  pen.globalAlpha = 0.35;
  if (filled) pen.fill(shown.paths[i], "evenodd");
  pen.restore();
}

function holds(i, x, y) {
  const [left, top, width, height] = onScreen(i);
  if (x < left || x > left + width || y < top || y > top + height) return false;
  // The test takes its point in device pixels.
  const [u, v] = [x - view.x, y - view.y].map((n) => (n / view.zoom) * devicePixelRatio);
  return !shown.paths.length || pen.isPointInPath(shown.paths[i], u, v, "evenodd");
}

function drawBoxes() {
  const { label } = shown.columns, right = canvas.clientWidth, bottom = canvas.clientHeight;
  maps.classes.forEach(([, colour], index) => {
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = 1.25;
    for (let i = 0; i < label.length; i++) {
      if (label[i] !== index) continue;
      const [x, y, width, height] = onScreen(i);
      if (x > right || y > bottom || x + width < 0 || y + height < 0) continue;
      if (width < 5) pen.fillRect(x + width / 4, y + height / 4, width / 2, height / 2);
      else trace(i, true);
    }
  });
  if (chosen < 0) return;
  pen.strokeStyle = "#fff";
  pen.lineWidth = 3;
  trace(chosen, false);
}

function drawScaleBar() {
  const perPixel = shown.metresPerPixel / view.zoom;
  const power = 10 ** Math.floor(Math.log10(140 * perPixel));
  const metres = [5, 2, 1].map((n) => n * power).find((m) => m <= 140 * perPixel);
  const length = metres / perPixel, y = canvas.clientHeight - 14;
  pen.fillStyle = "#000a";
  pen.fillRect(8, y - 22, length + 16, 30);
  pen.fillStyle = "#fff";
  pen.fillRect(16, y, length, 3);
  pen.font = "12px system-ui, sans-serif";
  pen.fillText(`${+metres.toPrecision(1)} m`, 16, y - 5);
}

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const { picture } = shown;
    pen.drawImage(picture, view.x, view.y, picture.width * view.zoom, picture.height * view.zoom);
    if (element("outlines").checked) drawBoxes();
    if (shown.metresPerPixel) drawScaleBar();
  });
}

function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  factor = Math.min(Math.max(factor, 0.02 / view.zoom), 40 / view.zoom);
  view = { zoom: view.zoom * factor, x: x - (x - view.x) * factor, y: y - (y - view.y) * factor };
  redraw();
}

function choose(index) {
  chosen = index;
  element("details").hidden = index < 0;
  if (index < 0) return;
  const lines = maps.details
    .filter(([name]) => !Number.isNaN(shown.columns[name][index]))
    .map(([name, heading]) => {
      const column = shown.columns[name], { words } = shown.packed[name];
      if (words) return `${heading}: ${words[column[index]]}`;
      return `${heading}: ${+column[index].toFixed(column instanceof Float32Array ? 3 : 7)}`;
    });
  element("details").textContent = [maps.classes[shown.columns.label[index]][0], ...lines].join("\n");
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  drag = { x: event.clientX, y: event.clientY, from: view, moved: false };
};
canvas.onpointermove = (event) => {
  if (!drag) return;
  const dx = event.clientX - drag.x, dy = event.clientY - drag.y;
  drag.moved ||= Math.hypot(dx, dy) > 4;
  view = { zoom: view.zoom, x: drag.from.x + dx, y: drag.from.y + dy };
  redraw();
};
canvas.onpointerup = ({ offsetX, offsetY }) => {
  if (drag && !drag.moved) {
    choose(shown.columns.label.findIndex((_, i) => holds(i, offsetX, offsetY)));
    redraw();
  }
  drag = null;
};
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY);
}, { passive: false });
element("closer").onclick = () => zoomBy(1.6);
element("farther").onclick = () => zoomBy(1 / 1.6);
element("whole").onclick = fit;
element("outlines").onchange = redraw;
element("which").onchange = (event) => show(maps.images[event.target.selectedIndex]);
addEventListener("resize", () => shown && fit());
maps.images.forEach(({ name }) => element("which").add(new Option(name)));
show(maps.images[0]);

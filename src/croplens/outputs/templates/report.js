const element = (id) => document.getElementById(id);
const maps = JSON.parse(element("maps").textContent);
const canvas = element("map");
const pen = canvas.getContext("2d");
let shown, view, chosen, drag, frame;

function unpack(data, Kind) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Kind(bytes.buffer);
}

function unpackLayer(layer) {
  const columns = Object.entries(layer.columns).map(([name, { type, data }]) =>
    [name, unpack(data, type === "single" ? Float32Array : Float64Array)]);
  const outlines = layer.outlines && {
    corners: unpack(layer.outlines.corners, Uint16Array),
    ends: unpack(layer.outlines.ends, Uint32Array),
    firsts: unpack(layer.outlines.firsts, Uint32Array),
  };
  return { ...layer, outlines, paths: [], packed: layer.columns, columns: Object.fromEntries(columns) };
}

function recolour() {
  shown.layers.forEach((layer, number) => {
    const { key, position, values } = shading(layer, number ? "label" : element("shade").value);
    Object.assign(layer, { key, positions: Uint16Array.from(values, position) });
  });
  element("key").replaceChildren(...shown.layers[0].key.map(keyEntry));
  redraw();
}

function show(source) {
  const picture = new Image();
  picture.onload = () => {
    shown = { ...source, picture, layers: source.layers.map(unpackLayer) };
    choose(null);
    fit();
    recolour();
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
function onScreen(layer, i) {
  const { xmin, ymin, xmax, ymax } = layer.columns;
  const across = shown.factors[0] * view.zoom, down = shown.factors[1] * view.zoom;
  return [view.x + xmin[i] * across, view.y + ymin[i] * down,
          (xmax[i] - xmin[i]) * across, (ymax[i] - ymin[i]) * down];
}

function pathOf(layer, i) {
  if (layer.paths[i]) return layer.paths[i];
  const { corners, ends, firsts } = layer.outlines, path = new Path2D();
  for (let ring = firsts[i]; ring < firsts[i + 1]; ring++) {
    for (let n = ends[ring]; n < ends[ring + 1]; n++) {
      path[n > ends[ring] ? "lineTo" : "moveTo"](corners[2 * n] / maps.stepsAPixel, corners[2 * n + 1] / maps.stepsAPixel);
    }
  }
  return (layer.paths[i] = path);
}

// A row's own outline if it has one, and otherwise its box. A mark's box is crossed.
function trace(layer, i, filled) {
  if (!layer.outlines) {
    const [x, y, width, height] = onScreen(layer, i);
    pen.strokeRect(x, y, width, height);
    if (layer !== shown.layers[0]) pen.stroke(new Path2D(`M${x} ${y}l${width} ${height}m0 ${-height}l${-width} ${height}`));
    return;
  }
  pen.save();
  pen.transform(view.zoom, 0, 0, view.zoom, view.x, view.y);
  pen.lineWidth /= view.zoom;
  pen.stroke(pathOf(layer, i));
  pen.globalAlpha = 0.35;
  if (filled) pen.fill(pathOf(layer, i), "evenodd");
  pen.restore();
}

function holds(layer, i, x, y) {
  const [left, top, width, height] = onScreen(layer, i);
  if (x < left || x > left + width || y < top || y > top + height) return false;
  // The test takes its point in device pixels.
  const [u, v] = [x - view.x, y - view.y].map((n) => (n / view.zoom) * devicePixelRatio);
  return !layer.outlines || pen.isPointInPath(pathOf(layer, i), u, v, "evenodd");
}

function drawLayer(layer) {
  const { positions } = layer, right = canvas.clientWidth, bottom = canvas.clientHeight;
  layer.key.forEach(([, colour], index) => {
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = 1.25;
    for (let i = 0; i < positions.length; i++) {
      if (positions[i] !== index) continue;
      const [x, y, width, height] = onScreen(layer, i);
      if (x > right || y > bottom || x + width < 0 || y + height < 0) continue;
      if (width < 5) pen.fillRect(x + width / 4, y + height / 4, width / 2, height / 2);
      else trace(layer, i, true);
    }
  });
  if (chosen?.layer !== layer) return;
  pen.strokeStyle = "#fff";
  pen.lineWidth = 3;
  trace(layer, chosen.index, false);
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
    if (element("outlines").checked) shown.layers.forEach(drawLayer);
    if (shown.metresPerPixel) drawScaleBar();
  });
}

function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  factor = Math.min(Math.max(factor, 0.02 / view.zoom), 40 / view.zoom);
  view = { zoom: view.zoom * factor, x: x - (x - view.x) * factor, y: y - (y - view.y) * factor };
  redraw();
}

function choose(found) {
  chosen = found;
  element("details").hidden = !found;
  if (!found) return;
  const { layer, index } = found;
  const lines = layer.details
    .filter(([name]) => !Number.isNaN(layer.columns[name][index]))
    .map(([name, heading]) => {
      const column = layer.columns[name], { words } = layer.packed[name];
      if (words) return `${heading}: ${words[column[index]]}`;
      return `${heading}: ${+column[index].toFixed(column instanceof Float32Array ? 3 : 7)}`;
    });
  element("details").textContent = [layer.classes[layer.columns.label[index]][0], ...lines].join("\n");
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
    const hits = shown.layers.map((layer) =>
      ({ layer, index: layer.columns.label.findIndex((_, i) => holds(layer, i, offsetX, offsetY)) }));
    choose(hits.findLast(({ index }) => index >= 0));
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
element("shade").onchange = recolour;
element("which").onchange = (event) => show(maps.images[event.target.selectedIndex]);
addEventListener("resize", () => shown && fit());
maps.images.forEach(({ name }) => element("which").add(new Option(name)));
show(maps.images[0]);

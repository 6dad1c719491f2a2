// Pans and zooms the stage.

const camera = { x: 0, y: 0, scale: 1 };
const leastScale = 0.02;
const greatestScale = 3;
const greatestFit = 2.5;
// Below this scale, small print gives way to larger titles.
const farScale = 0.68;
// The stage's edges that the tools and the legend cover.
const insets = { side: 24, top: 60, bottom: 52 };

function room() {
  const { clientWidth, clientHeight } = byId("viewport");
  return { left: insets.side, top: insets.top, width: clientWidth - 2 * insets.side, height: clientHeight - insets.top - insets.bottom };
}

function moveCamera(x, y, scale = camera.scale) {
  Object.assign(camera, { x, y, scale });
  const world = byId("world");
  world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  // Coarse steps spare the browser a new layout at every turn of the wheel.
  world.style.setProperty("--magnify", scale >= farScale ? 1 : scale >= 0.5 ? 1.35 : 1.6);
  world.classList.toggle("far", scale < farScale);
}

function panBy(dx, dy) {
  moveCamera(camera.x + dx, camera.y + dy);
}

// Zooms about a point of the viewport, by default its middle.
function zoomBy(factor, x = byId("viewport").clientWidth / 2, y = byId("viewport").clientHeight / 2) {
  const scale = Math.min(Math.max(camera.scale * factor, Math.min(leastScale, camera.scale)), greatestScale);
  const ratio = scale / camera.scale;
  moveCamera(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

function fittingScale(box) {
  const { width, height } = room();
  return Math.max(Math.min(width / box.width, height / box.height, greatestFit), 1e-4);
}

// Centres a box, or shows its top if it is too tall at that scale.
function lookAt(box, scale = fittingScale(box)) {
  const { left, top, width, height } = room();
  moveCamera(left + width / 2 - box.centre * scale, top + Math.max(height - box.height * scale, 0) / 2 - box.top * scale, scale);
}

// Pans no further than it takes to show a box.
function bringIntoView(box) {
  const { left, top, width, height } = room();
  const shift = (start, length, least, space) => Math.max(Math.min(0, least + space - start - length), least - start);
  const { x, y, scale } = camera;
  const dx = box.width * scale > width ? left + width / 2 - x - box.centre * scale : shift(x + box.left * scale, box.width * scale, left, width);
  panBy(dx, shift(y + box.top * scale, box.height * scale, top, height));
}

function listenToPointers() {
  const viewport = byId("viewport");
  const dragThreshold = 4;
  const pointers = new Map();
  const zoomAt = (factor, event) => {
    const { left, top } = viewport.getBoundingClientRect();
    zoomBy(factor, event.clientX - left, event.clientY - top);
  };
  const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

  viewport.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
    // Browsers report a pinch on a trackpad as the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) zoomAt(Math.exp(-Math.max(Math.min(event.deltaY * pixels, 25), -25) / 100), event);
    else panBy(-event.deltaX * pixels, -event.deltaY * pixels);
  }, { passive: false });

  viewport.addEventListener("pointerdown", (event) => {
    viewport.dataset.dragged = "";
    if (event.button === 0) pointers.set(event.pointerId, event);
  });
  viewport.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || (!viewport.dataset.dragged && distance(event, last) < dragThreshold)) return;
    viewport.dataset.dragged = "yes";
    viewport.classList.add("dragging");
    viewport.setPointerCapture(event.pointerId);
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) zoomAt(distance(event, other) / Math.max(distance(last, other), 1), other);
    else panBy(event.clientX - last.clientX, event.clientY - last.clientY);
    pointers.set(event.pointerId, event);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    window.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      viewport.classList.remove("dragging");
    });
  }
}

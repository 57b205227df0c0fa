// Moving about the map, by pointer and by key.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
const PIXELS_PER_KEY = 60;
const MOST_ZOOM = 1024;

function resetMap() {
  Object.assign(map, { zoom: 1, movedTo: null });
}

/** A factor of 0 shows every feeder again. */
function zoomMap(factor) {
  if (factor) map.zoom = clamp(map.zoom * factor, 1 / MOST_ZOOM, MOST_ZOOM);
  else resetMap();
  drawMap();
}

function moveMap(from, right, down) {
  map.movedTo = { x: from.x + right / map.pixelsPerKm, y: from.y + down / map.pixelsPerKm };
  drawMap();
}

/** The feeder nearest the pointer, if any is near. Of several on one spot, the riskiest. */
function feederAt({ offsetX, offsetY }) {
  let [found, nearest] = [null, 12];
  for (const dot of map.dots) {
    const distance = Math.hypot(dot.left - offsetX, dot.top - offsetY);
    if (distance <= nearest) [found, nearest] = [dot.row, distance];
  }
  return found;
}

function followPointer(canvas) {
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    drag = { x: event.clientX, y: event.clientY, centre: map.centre, moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) {
      const [right, down] = [drag.x - event.clientX, drag.y - event.clientY];
      drag.moved ||= Math.hypot(right, down) > 4;
      if (drag.moved) moveMap(drag.centre, right, down);
    } else {
      const row = feederAt(event);
      canvas.title = row ? describeDot(row) : "";
      canvas.style.cursor = row ? "pointer" : "grab";
    }
  });
  canvas.addEventListener("click", (event) => {
    const row = !drag?.moved && feederAt(event);
    if (row) choose({ feeder: row.feeder_id });
  });
}

function followKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [arrow, factor] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
  if (!arrow && factor === undefined) return;
  event.preventDefault();
  // The numbered boxes are about to be replaced.
  if (event.target.closest("#map-ranks")) mapCanvas().focus();
  if (arrow) moveMap(map.centre, ...arrow.map((step) => step * PIXELS_PER_KEY));
  else zoomMap(factor);
}

function startMap() {
  if (!mapCanvas()) return;
  watch(["horizon"], showLegend);
  watch(["horizon", ...FILTERS], placeDots);
  watch(FILTERS, resetMap);
  watch(PAGING, drawMap);
  followPointer(mapCanvas());
  byId("map").addEventListener("keydown", followKey);
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => zoomMap(Number(button.dataset.zoom)));
  }
  addEventListener("resize", drawMap);
}
